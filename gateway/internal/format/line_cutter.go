package format

import (
	"bytes"
	"io"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
)

// lineCutter makes a message of each line that is not blank.
type lineCutter struct{ *Reader }

func newLineCutter(r *Reader) cutter { return lineCutter{r} }

func (c lineCutter) cut() error {
	for in := c.in; in.has(0); {
		length := in.lineEnd(0)
		if line := in.data[:length]; !isBlank(line) && (!in.ebcdic || len(bytes.Trim(line, "\x40")) > 0) {
			c.emitLine(length)
			return nil
		}
		in.take(max(length, 1))
	}
	return io.EOF
}

// lengthCutter makes a message of every so many bytes.
type lengthCutter struct {
	*Reader
	length   int
	records  int
	textOnly bool
	asLines  bool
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
	if c.records == 1 && c.textOnly && in.has(0) && endsLine(in.data[0], in.ebcdic) {
		c.asLines = true
	}
	if c.asLines {
		return lineCutter{c.Reader}.cut()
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
