package fixed

import (
	"io"
	"slices"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/schema"
)

// lengthCutter splits a file into records of a fixed number of bytes.
type lengthCutter struct {
	*format.File
	spec     spec
	records  int
	textOnly bool
	lines    format.Cutter // used instead if the records turn out to have line ends
}

// NewCutter implements format.Spec.
func (s spec) NewCutter(r *format.File) format.Cutter {
	// UTF-16 has been converted, so its bytes can no longer be counted.
	if s.length == 0 || r.Converted {
		return s.newLineCutter(r)
	}
	isPacked := func(c schema.Column) bool { return c.Format == schema.Packed }
	hasPacked := func(r schema.Record) bool { return slices.ContainsFunc(r.Layout.Columns, isPacked) }
	return &lengthCutter{
		File: r, spec: s,
		textOnly: !slices.ContainsFunc(r.Feed.Columns, isPacked) && !slices.ContainsFunc(r.Feed.Records, hasPacked),
	}
}

func (c *lengthCutter) Cut() error {
	in := c.In
	// If a line end follows the first record, read lines. Otherwise each line end would shift the records after it.
	if c.records == 1 && c.lines == nil && c.textOnly && in.Has(0) && format.EndsLine(in.Data[0], in.EBCDIC) {
		c.lines = c.spec.newLineCutter(c.File)
	}
	if c.lines != nil {
		return c.lines.Cut()
	}
	length := c.spec.length
	if !in.Has(length - 1) {
		length = len(in.Data)
		if format.IsBlank(trimLineEnd(in.Data, in.EBCDIC)) {
			return io.EOF
		}
	}
	c.Emit(length)
	c.records++
	c.Line = c.records
	return nil
}

// lineCutter makes a message of each line. It warns once if a line has multi-byte characters while positions count
// bytes.
type lineCutter struct {
	file        *format.File
	lines       format.Cutter
	countsBytes bool // true if positions count bytes, until the warning is given
}

func (s spec) newLineCutter(file *format.File) format.Cutter {
	countsBytes := !s.characters && file.Feed.Format.Encoding == nil && !file.Converted
	return &lineCutter{file: file, lines: format.NewLineCutter(file), countsBytes: countsBytes}
}

func (c *lineCutter) Cut() error {
	if err := c.lines.Cut(); err != nil {
		return err
	}
	line := c.file.Message.Payload
	if c.countsBytes && utf8.RuneCount(line) < len(line) && utf8.Valid(line) {
		c.countsBytes = false
		c.file.Notef("line %d has characters of several bytes, and positions count bytes; "+
			"if they count characters, set the format's positions", c.file.Line)
	}
	return nil
}
