package format

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
)

// MaxTitleLines is how far down a header is looked for, beyond the lines that the feed skips.
const MaxTitleLines = 30

// csvCutter finds a file's header and separator, and then its records.
type csvCutter struct {
	*Reader
	separators []byte // one, once the file has shown it
	settled    bool
}

func newCSVCutter(r *Reader) cutter { return &csvCutter{Reader: r, separators: separators(r.feed)} }

func (c *csvCutter) cut() error {
	if !c.settled {
		settle := c.findSeparator
		if c.settled = true; c.feed.Options.Header {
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
		// Files that were joined keep their headers.
		if !bytes.Equal(bytes.TrimPrefix(c.in.data[:length], []byte("\ufeff")), c.context.Header) {
			c.emitLine(length)
			return nil
		}
		c.notef("line %d repeats the header, and is passed over", c.in.line)
		c.in.take(length)
	}
}

func (c *csvCutter) findHeader() error {
	var best headerMatch
	bestLine := 0
	for tried := 0; tried <= MaxTitleLines; tried++ {
		length, err := c.nextRecord()
		if err != nil && tried == 0 {
			return err
		} else if err != nil {
			break
		}
		number, line := c.in.line, bytes.Clone(c.in.take(length))
		c.detectEncoding(line)
		text := line
		if set := c.lineCharset(); set != nil {
			text, _ = set.AppendUTF8(nil, line) // a bad byte leaves a name that matches no column
		}
		match := matchHeader(c.feed, text)
		if match.fits() {
			return c.useHeader(match, line, number, tried)
		}
		if tried == 0 || match.found > best.found {
			best, bestLine = match, number
		}
	}
	return best.refusal(bestLine)
}

func (c *csvCutter) useHeader(match headerMatch, line []byte, number, titles int) error {
	if _, err := columnsByName(c.feed, match.names); err != nil {
		return err
	}
	if titles > 0 {
		c.notef("the header is on line %d, and the lines above it are passed over", number)
	}
	if len(match.absent) > 0 && len(c.feed.Records) == 0 {
		c.notef("the header lacks %s, which will be NULL", listed(match.absent))
	}
	c.context.Header = line
	c.useSeparator(match.separator)
	return nil
}

// findSeparator takes the first that gives the first record as many fields as the feed expects.
func (c *csvCutter) findSeparator() error {
	length, err := c.nextRecord()
	if err != nil {
		return err
	}
	names := c.feed.Options.Names
	i := slices.IndexFunc(c.separators, func(separator byte) bool {
		s := csvSplitter{separator: separator}
		_, err := s.split(c.in.data[:length])
		if err == nil && slices.EqualFunc(s.names(), names, func(a, b string) bool { return schema.FieldKey(a) == schema.FieldKey(b) }) {
			c.context.Header = bytes.Clone(c.in.data[:length])
		}
		return err == nil && len(s.cells) >= cmp.Or(c.fieldsExpected(), 2)
	})
	c.useSeparator(c.separators[max(i, 0)])
	return nil
}

// fieldsExpected is zero where that depends on the record type.
func (c *csvCutter) fieldsExpected() int {
	count := len(c.feed.Options.Names)
	if len(c.feed.Records) == 0 {
		for _, column := range c.feed.Columns {
			count = max(count, column.Span.End)
		}
	}
	return count
}

func (c *csvCutter) useSeparator(separator byte) {
	c.separators, c.context.Separator = []byte{separator}, string(separator)
	c.contextChanged()
}

// nextRecord passes over empty rows, and returns the length of the record that the window then starts with.
func (c *csvCutter) nextRecord() (int, error) {
	for c.in.has(0) {
		length := c.recordEnd()
		if !c.isEmpty(c.in.data[:length]) {
			return length, nil
		}
		c.in.take(max(length, 1))
	}
	return 0, io.EOF
}

func (c *csvCutter) isEmpty(record []byte) bool {
	for i := 0; i < len(record); i++ {
		switch b := record[i]; {
		case b == '"' && i+1 < len(record) && record[i+1] == '"' && (i+2 == len(record) || record[i+2] != '"'):
			i++
		case !isSpace(b) && b != endOfFileMark && !c.isSeparator(b):
			return false
		}
	}
	return true
}

func (c *csvCutter) isSeparator(b byte) bool { return slices.Contains(c.separators, b) }

// recordEnd ends a record whose quotes are broken with its first line, so that it takes no good record with it.
func (c *csvCutter) recordEnd() int {
	in := c.in
	firstLine := in.lineEnd(0)
	if bytes.IndexByte(in.data[:firstLine], '"') < 0 {
		return firstLine
	}
	for i, fieldStart := 0, true; in.has(i); i++ {
		switch b := in.data[i]; {
		case isLineEnd(b):
			return i
		case b == '"' && fieldStart:
			if i = c.closingQuote(i + 1); i < 0 {
				return firstLine
			}
		default:
			fieldStart = c.isSeparator(b) || fieldStart && b == ' '
		}
	}
	return len(in.data)
}

// closingQuote returns -1 unless a quote ends the field.
func (c *csvCutter) closingQuote(i int) int {
	in := c.in
	for ; in.has(i); i++ {
		if in.data[i] != '"' {
			continue
		}
		if in.hasText(i+1, `"`) {
			i++
			continue
		}
		next := i + 1
		for in.hasText(next, " ") && !c.isSeparator(' ') {
			next++
		}
		if in.has(next) && !isLineEnd(in.data[next]) && !c.isSeparator(in.data[next]) {
			break
		}
		return i
	}
	return -1
}
