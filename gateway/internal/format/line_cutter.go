package format

import (
	"bytes"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/schema"
)

// lineCutter makes a message of each line that is not blank.
type lineCutter struct {
	*Reader
	countsBytes bool // and has not said so yet
}

func newLineCutter(r *Reader) cutter {
	options := &r.feed.Options
	return &lineCutter{r, r.feed.Format == schema.Fixed && !options.Characters && options.Encoding == nil && !r.converted}
}

func (c *lineCutter) cut() error {
	for in := c.in; in.has(0); {
		length := in.lineEnd(0)
		if line := in.data[:length]; !isBlank(line) && (!in.ebcdic || len(bytes.Trim(line, "\x40")) > 0) {
			c.noteWideCharacters(line)
			c.emitLine(length)
			return nil
		}
		in.take(max(length, 1))
	}
	return io.EOF
}

func (c *lineCutter) noteWideCharacters(line []byte) {
	if c.countsBytes && !isASCII(line) && utf8.Valid(line) {
		c.countsBytes = false
		c.notef("line %d has characters of several bytes, and positions count bytes; if they count characters, set the format's positions", c.in.line)
	}
}

// lengthCutter makes a message of every so many bytes.
type lengthCutter struct {
	*Reader
	length   int
	records  int
	textOnly bool
	lines    cutter // takes over once the records turn out to be lines
}

func newFixedCutter(r *Reader) cutter {
	// UTF-16 has been converted, so its bytes can no longer be counted.
	if r.feed.Options.RecordLength == 0 || r.converted {
		return newLineCutter(r)
	}
	isPacked := func(c schema.Column) bool { return c.Format == schema.Packed }
	hasPacked := func(r schema.Record) bool { return slices.ContainsFunc(r.Layout.Columns, isPacked) }
	return &lengthCutter{
		Reader: r, length: r.feed.Options.RecordLength,
		textOnly: !slices.ContainsFunc(r.feed.Columns, isPacked) && !slices.ContainsFunc(r.feed.Records, hasPacked),
	}
}

func (c *lengthCutter) cut() error {
	in := c.in
	// Line ends between records would shift all but the first.
	if c.records == 1 && c.lines == nil && c.textOnly && in.has(0) && endsLine(in.data[0], in.ebcdic) {
		c.lines = newLineCutter(c.Reader)
	}
	if c.lines != nil {
		return c.lines.cut()
	}
	length := c.length
	if !in.has(length - 1) {
		if length = len(in.data); isBlank(trimLineEnd(in.data, in.ebcdic)) {
			return io.EOF
		}
	}
	c.emit(length)
	c.records++
	c.line = c.records
	return nil
}
