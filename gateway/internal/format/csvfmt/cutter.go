package csvfmt

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/schema"
)

// MaxTitleLines is how many lines may come before the header, in addition to those that the feed skips.
const MaxTitleLines = 30

// cutter finds a file's header and separator, and then its records.
type cutter struct {
	*format.File
	spec       spec
	separators []byte // the candidates; only one once the separator is found
	settled    bool
}

// NewCutter implements format.Spec.
func (s spec) NewCutter(file *format.File) format.Cutter {
	return &cutter{File: file, spec: s, separators: s.separators}
}

func (c *cutter) Cut() error {
	if !c.settled {
		settle := c.findSeparator
		c.settled = true
		if c.spec.header {
			settle = c.findHeader
		}
		if err := settle(); err != nil {
			return err
		}
	}
	for {
		length, err := c.nextRecord()
		if err != nil {
			return err
		}
		// Skip a repeated header, as found in concatenated files.
		if !bytes.Equal(bytes.TrimPrefix(c.In.Data[:length], []byte("\ufeff")), c.Context.Header) {
			c.EmitLine(length)
			return nil
		}
		c.Notef("line %d repeats the header, and is passed over", c.In.Line)
		c.In.Take(length)
	}
}

func (c *cutter) findHeader() error {
	var best headerMatch
	bestLine := 0
	for tried := 0; tried <= MaxTitleLines; tried++ {
		length, err := c.nextRecord()
		if err != nil && tried == 0 {
			return err
		} else if err != nil {
			break
		}
		number, line := c.In.Line, bytes.Clone(c.In.Take(length))
		text := line
		if set := c.LineCharset(); set != nil {
			text, _ = set.AppendUTF8(nil, line) // a bad byte leaves a name that matches no column
		}
		match := c.spec.matchHeader(c.Feed, text)
		if match.fits() {
			return c.useHeader(match, line, number, tried)
		}
		if tried == 0 || match.found > best.found {
			best, bestLine = match, number
		}
	}
	return best.refusal(bestLine)
}

func (c *cutter) useHeader(match headerMatch, line []byte, number, titles int) error {
	if _, err := columnsByName(c.Feed, match.names); err != nil {
		return err
	}
	if titles > 0 {
		c.Notef("the header is on line %d, and the lines above it are passed over", number)
	}
	if len(match.absent) > 0 && len(c.Feed.Records) == 0 {
		c.Notef("the header lacks %s, which will be NULL", listed(match.absent))
	}
	c.Context.Header = line
	c.useSeparator(match.separator)
	return nil
}

// findSeparator picks the first separator that splits the first record into at least as many fields as the feed
// expects.
func (c *cutter) findSeparator() error {
	length, err := c.nextRecord()
	if err != nil {
		return err
	}
	names := c.spec.names
	i := slices.IndexFunc(c.separators, func(separator byte) bool {
		s := splitter{separator: separator}
		_, err := s.split(c.In.Data[:length])
		if err == nil && slices.EqualFunc(s.names(), names, func(a, b string) bool { return schema.FieldKey(a) == schema.FieldKey(b) }) {
			c.Context.Header = bytes.Clone(c.In.Data[:length])
		}
		return err == nil && len(s.cells) >= cmp.Or(c.fieldsExpected(), 2)
	})
	c.useSeparator(c.separators[max(i, 0)])
	return nil
}

// fieldsExpected returns how many fields a record should have, or zero if that depends on the record type.
func (c *cutter) fieldsExpected() int {
	count := len(c.spec.names)
	if len(c.Feed.Records) == 0 {
		for _, column := range c.Feed.Columns {
			count = max(count, column.Span.End)
		}
	}
	return count
}

func (c *cutter) useSeparator(separator byte) {
	c.separators, c.Context.Separator = []byte{separator}, string(separator)
	c.ContextChanged()
}

// nextRecord skips empty rows, and returns the length of the record that the window then starts with.
func (c *cutter) nextRecord() (int, error) {
	for c.In.Has(0) {
		length := c.recordEnd()
		if !c.isEmpty(c.In.Data[:length]) {
			return length, nil
		}
		c.In.Take(max(length, 1))
	}
	return 0, io.EOF
}

func (c *cutter) isEmpty(record []byte) bool {
	for i := 0; i < len(record); i++ {
		switch b := record[i]; {
		case b == '"' && i+1 < len(record) && record[i+1] == '"' && (i+2 == len(record) || record[i+2] != '"'):
			i++
		case !format.IsSpace(b) && b != format.EndOfFileMark && !c.isSeparator(b):
			return false
		}
	}
	return true
}

func (c *cutter) isSeparator(b byte) bool { return slices.Contains(c.separators, b) }

// recordEnd returns the length of the next record. A record with broken quotes ends at its first line, so that it does
// not swallow good records.
func (c *cutter) recordEnd() int {
	in := c.In
	firstLine := in.LineEnd(0)
	if bytes.IndexByte(in.Data[:firstLine], '"') < 0 {
		return firstLine
	}
	for i, fieldStart := 0, true; in.Has(i); i++ {
		switch b := in.Data[i]; {
		case format.IsLineEnd(b):
			return i
		case b == '"' && fieldStart:
			i = c.closingQuote(i + 1)
			if i < 0 {
				return firstLine
			}
		default:
			fieldStart = c.isSeparator(b) || fieldStart && b == ' '
		}
	}
	return len(in.Data)
}

// closingQuote returns the position of the quote that ends a quoted field, or -1 if there is no valid one.
func (c *cutter) closingQuote(i int) int {
	in := c.In
	for ; in.Has(i); i++ {
		if in.Data[i] != '"' {
			continue
		}
		if in.HasText(i+1, `"`) {
			i++
			continue
		}
		next := i + 1
		for in.HasText(next, " ") && !c.isSeparator(' ') {
			next++
		}
		if in.Has(next) && !format.IsLineEnd(in.Data[next]) && !c.isSeparator(in.Data[next]) {
			break
		}
		return i
	}
	return -1
}
