package format

import (
	"bytes"
	"errors"
	"fmt"
)

// maxFields keeps a line of separators from taking many times its size.
const maxFields = 1 << 16

// csvSplitter reads a record of RFC 4180. It is ours because encoding/csv turns a CRLF inside quotes into an LF.
type csvSplitter struct {
	separator byte
	cells     []csvCell
	allQuoted bool
	unescaped []byte
}

type csvCell struct {
	text     []byte
	quoted   bool
	indented bool // it starts with a space
}

// split fills cells from the first record of text, and returns what follows it.
func (s *csvSplitter) split(text []byte) (rest []byte, err error) {
	s.cells, s.unescaped, s.allQuoted = s.cells[:0], s.unescaped[:0], true
	for at := 0; len(s.cells) < maxFields; at++ {
		start := at
		at = s.pastSpaces(text, at)
		cell := csvCell{indented: at > start, quoted: at < len(text) && text[at] == '"'}
		if cell.quoted {
			if cell.text, at, err = s.quoted(text, at); err != nil {
				return nil, fmt.Errorf("field %d, %s, %w", len(s.cells)+1, quote(text[start:]), err)
			}
		} else {
			for at < len(text) && text[at] != s.separator && !isLineEnd(text[at]) {
				at++
			}
			cell.text, s.allQuoted = text[start:at], false
		}
		if s.cells = append(s.cells, cell); at == len(text) || text[at] != s.separator {
			return text[at:], nil
		}
	}
	return nil, fmt.Errorf("the record has more than the limit of %d fields", maxFields)
}

func (s *csvSplitter) pastSpaces(text []byte, at int) int {
	for at < len(text) && text[at] == ' ' && s.separator != ' ' {
		at++
	}
	return at
}

func (s *csvSplitter) quoted(text []byte, at int) (value []byte, end int, err error) {
	start, kept := at+1, len(s.unescaped)
	for at = start; ; at += 2 {
		length := bytes.IndexByte(text[at:], '"')
		if length < 0 {
			return nil, 0, errUnclosedQuote
		}
		if at += length; at+1 == len(text) || text[at+1] != '"' {
			break
		}
		s.unescaped, start = append(s.unescaped, text[start:at+1]...), at+2
	}
	if value = text[start:at]; len(s.unescaped) > kept {
		s.unescaped = append(s.unescaped, value...)
		value = s.unescaped[kept:]
	}
	if end = s.pastSpaces(text, at+1); end < len(text) && text[end] != s.separator && !isLineEnd(text[end]) {
		return nil, 0, errAfterQuote
	}
	return value, end, nil
}

var (
	errUnclosedQuote = errors.New("has no closing quote")
	errAfterQuote    = errors.New(`goes on after its closing quote; a quote inside quotes is written ""`)
)

// names returns the cells as the names of a header.
func (s *csvSplitter) names() []string {
	names := make([]string, len(s.cells))
	for i, cell := range s.cells {
		names[i] = string(bytes.TrimSpace(cell.text))
	}
	return names
}
