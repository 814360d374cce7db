package format

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

// fixedScanner reads each column from its range of a record. Packed fields are no text, and are read unconverted.
type fixedScanner struct {
	rows   *builder
	fields []fixedField
	ascii  []byte // the record, as far as it converts byte for byte
	text   []byte // the fields that do not
	starts []int  // of each character, and of the end
}

type fixedField struct {
	schema.Span
	column   int
	packed   bool
	isNumber bool
}

func newFixedScanner(feed *schema.Feed, rows *builder, _ *unread) scanner {
	s := &fixedScanner{rows: rows}
	for i, c := range feed.Columns {
		if kind := c.Type.Kind; c.InBody() {
			isNumber := kind == value.Int || kind == value.BigInt || kind == value.Decimal || kind == value.Float
			s.fields = append(s.fields, fixedField{Span: c.Span, column: i, packed: c.Format == schema.Packed, isNumber: isNumber})
		}
	}
	return s
}

func (s *fixedScanner) scan(in *input) error {
	record, length, err := s.record(in)
	if err != nil {
		return err
	}
	text, allText := record, true
	if !in.converted && isOwnEncoding(in.charset) {
		s.ascii, allText = in.charset.AppendASCII(s.ascii[:0], record)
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
			if s.text, err = in.charset.AppendUTF8(s.text, record[start:end]); err != nil {
				return s.rows.reject(f.column, fmt.Errorf("text in %s: %w", in.charset, err))
			}
			value = s.text[kept:]
		}
		if value = trimPadding(value); f.End > length && f.isNumber && len(value) > 0 {
			return s.rows.reject(f.column, fmt.Errorf("the line ends at position %d, inside the number %s, so it may be cut short", length, quote(value)))
		}
		if err := s.rows.setCell(f.column, value); err != nil {
			return err
		}
	}
	return nil
}

// record returns the body without a line end, and its length in positions.
func (s *fixedScanner) record(in *input) (record []byte, length int, err error) {
	record, want := in.body, in.feed.Options.RecordLength
	if len(record) != want {
		record = trimLineEnd(record, in.charset.IsEBCDIC())
	}
	length, s.starts = len(record), s.starts[:0]
	if in.converted || in.feed.Options.Characters && !isOwnEncoding(in.charset) {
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
	case want == 0 && !in.charset.IsEBCDIC() && bytes.IndexByte(record, '\n') >= 0:
		err = fmt.Errorf("the message must hold one line, not %s", quote(record))
	}
	return record, length, err
}

func trimLineEnd(record []byte, ebcdic bool) []byte {
	for len(record) > 0 && endsLine(record[len(record)-1], ebcdic) {
		record = record[:len(record)-1]
	}
	return record
}

// trimPadding also drops the NULs with which C and COBOL fill what is unused.
func trimPadding(value []byte) []byte {
	for len(value) > 0 && value[len(value)-1] == 0 {
		value = value[:len(value)-1]
	}
	return trimSpaces(value)
}

func (s *fixedScanner) packed(column int, value []byte, in *input) (err error) {
	const ebcdicSpace = 0x40
	if in.converted {
		return s.rows.reject(column, errPackedAsText)
	}
	if fill := value[0]; (fill == 0 || fill == ' ' || fill == ebcdicSpace) && bytes.Count(value, value[:1]) == len(value) {
		return nil
	}
	if s.rows.current[column], err = s.rows.converters[column].Convert(value); err != nil {
		return s.rows.reject(column, fmt.Errorf("hex %.40X %w", value, err))
	}
	return nil
}

var errPackedAsText = errors.New("the message was sent as text, which spoils packed bytes; send it as binary")
