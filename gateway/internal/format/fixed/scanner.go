package fixed

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

// scanner reads each column from its range of a record. Packed fields are binary, and skip character conversion.
type scanner struct {
	spec   spec
	rows   *format.Builder
	fields []field
	ascii  []byte // the record, with the characters that convert to ASCII converted
	text   []byte // the converted text of fields that have other characters
	starts []int  // the byte offset of each character, and of the record's end
}

type field struct {
	schema.Span
	column   int
	packed   bool
	isNumber bool
}

// NewScanner implements format.Spec.
func (x spec) NewScanner(feed *schema.Feed, rows *format.Builder, _ *format.UnreadFields) format.Scanner {
	s := &scanner{spec: x, rows: rows}
	for i, c := range feed.Columns {
		if kind := c.Type.Kind; c.InBody() {
			isNumber := kind == value.Int || kind == value.BigInt || kind == value.Decimal || kind == value.Float
			s.fields = append(s.fields, field{Span: c.Span, column: i, packed: c.Format == schema.Packed, isNumber: isNumber})
		}
	}
	return s
}

func (s *scanner) Scan(in *format.Input) error {
	record, length, err := s.record(in)
	if err != nil {
		return err
	}
	text, allText := record, true
	if !in.Converted && format.IsOwnEncoding(in.Charset) {
		s.ascii, allText = in.Charset.AppendASCII(s.ascii[:0], record)
		text = s.ascii
	}
	s.text = s.text[:0]
	for i := range s.fields {
		f := &s.fields[i]
		start, end := min(f.Start, length), min(f.End, length)
		if len(s.starts) > 0 {
			start, end = s.starts[start], s.starts[end]
		}
		value := text[start:end]
		switch {
		case f.packed:
			if err := s.packed(f.column, record[start:end], in); err != nil {
				return err
			}
			continue
		case !allText && !utf8.Valid(value):
			kept := len(s.text)
			if s.text, err = in.Charset.AppendUTF8(s.text, record[start:end]); err != nil {
				return s.rows.Reject(f.column, fmt.Errorf("text in %s: %w", in.Charset, err))
			}
			value = s.text[kept:]
		}
		value = trimPadding(value)
		if f.End > length && f.isNumber && len(value) > 0 {
			return s.rows.Reject(f.column, fmt.Errorf("the line ends at position %d, inside the number %s, so it may be cut short", length, format.Quote(value)))
		}
		if err := s.rows.SetCell(f.column, value); err != nil {
			return err
		}
	}
	return nil
}

// record returns the body without a line end, and its length in positions.
func (s *scanner) record(in *format.Input) (record []byte, length int, err error) {
	record, want := in.Body, s.spec.length
	if len(record) != want {
		record = trimLineEnd(record, in.Charset.IsEBCDIC())
	}
	length, s.starts = len(record), s.starts[:0]
	if in.Converted || s.spec.characters && !format.IsOwnEncoding(in.Charset) {
		if count := utf8.RuneCount(record); count < length {
			for at := range string(record) {
				s.starts = append(s.starts, at)
			}
			length, s.starts = count, append(s.starts, len(record))
		}
	}
	switch {
	case want > 0 && length != want:
		err = fmt.Errorf("the record is %d long, but the format's record_length is %d", length, want)
	case want == 0 && !in.Charset.IsEBCDIC() && bytes.IndexByte(record, '\n') >= 0:
		err = fmt.Errorf("the message must hold one line, not %s", format.Quote(record))
	}
	return record, length, err
}

func trimLineEnd(record []byte, ebcdic bool) []byte {
	for len(record) > 0 && format.EndsLine(record[len(record)-1], ebcdic) {
		record = record[:len(record)-1]
	}
	return record
}

// trimPadding removes spaces, and the trailing NULs that C and COBOL use as filler.
func trimPadding(value []byte) []byte {
	for len(value) > 0 && value[len(value)-1] == 0 {
		value = value[:len(value)-1]
	}
	return format.TrimSpaces(value)
}

func (s *scanner) packed(column int, value []byte, in *format.Input) error {
	const ebcdicSpace = 0x40
	if in.Converted {
		return s.rows.Reject(column, errPackedAsText)
	}
	if fill := value[0]; (fill == 0 || fill == ' ' || fill == ebcdicSpace) && bytes.Count(value, value[:1]) == len(value) {
		return nil
	}
	return s.rows.SetBinary(column, value)
}

var errPackedAsText = errors.New("the message was sent as text, which spoils packed bytes; send it as binary")
