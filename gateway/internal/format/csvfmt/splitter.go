package csvfmt

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
)

// maxFields bounds memory use, since a line of separators would need many times its own size.
const maxFields = 1 << 16

// splitter splits an RFC 4180 record into fields. We cannot use encoding/csv, which turns a CRLF inside quotes into an
// LF.
type splitter struct {
	separator byte
	cells     []cell
	allQuoted bool
	unescaped []byte
}

type cell struct {
	text     []byte
	quoted   bool
	indented bool // the field starts with a space
}

// split fills cells from the first record of text, and returns what follows it.
func (s *splitter) split(text []byte) (rest []byte, err error) {
	s.cells, s.unescaped, s.allQuoted = s.cells[:0], s.unescaped[:0], true
	for at := 0; len(s.cells) < maxFields; at++ {
		start := at
		at = s.pastSpaces(text, at)
		c := cell{indented: at > start, quoted: at < len(text) && text[at] == '"'}
		if c.quoted {
			if c.text, at, err = s.quoted(text, at); err != nil {
				return nil, fmt.Errorf("field %d, %s, %w", len(s.cells)+1, format.Quote(text[start:]), err)
			}
		} else {
			for at < len(text) && text[at] != s.separator && !format.IsLineEnd(text[at]) {
				at++
			}
			c.text, s.allQuoted = text[start:at], false
		}
		s.cells = append(s.cells, c)
		if at == len(text) || text[at] != s.separator {
			return text[at:], nil
		}
	}
	return nil, fmt.Errorf("the record has more than the limit of %d fields", maxFields)
}

func (s *splitter) pastSpaces(text []byte, at int) int {
	for at < len(text) && text[at] == ' ' && s.separator != ' ' {
		at++
	}
	return at
}

func (s *splitter) quoted(text []byte, at int) (value []byte, end int, err error) {
	start, kept := at+1, len(s.unescaped)
	for at = start; ; at += 2 {
		length := bytes.IndexByte(text[at:], '"')
		if length < 0 {
			return nil, 0, errUnclosedQuote
		}
		at += length
		if at+1 == len(text) || text[at+1] != '"' {
			break
		}
		s.unescaped, start = append(s.unescaped, text[start:at+1]...), at+2
	}
	value = text[start:at]
	if len(s.unescaped) > kept {
		s.unescaped = append(s.unescaped, value...)
		value = s.unescaped[kept:]
	}
	end = s.pastSpaces(text, at+1)
	if end < len(text) && text[end] != s.separator && !format.IsLineEnd(text[end]) {
		return nil, 0, errAfterQuote
	}
	return value, end, nil
}

var (
	errUnclosedQuote = errors.New("has no closing quote")
	errAfterQuote    = errors.New(`goes on after its closing quote; a quote inside quotes is written ""`)
)

// names returns the cells as the names of a header.
func (s *splitter) names() []string {
	names := make([]string, len(s.cells))
	for i, c := range s.cells {
		names[i] = string(bytes.TrimSpace(c.text))
	}
	return names
}

// Cells returns all fields of a record.
func Cells(record []byte, separator byte) ([]string, error) {
	s := splitter{separator: separator}
	if _, err := s.split(record); err != nil {
		return nil, err
	}
	cells := make([]string, len(s.cells))
	for i, c := range s.cells {
		cells[i] = string(c.text)
	}
	return cells, nil
}
