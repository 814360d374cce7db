package format

import (
	"bytes"
	"io"
)

type lineCutter struct{ *File }

// NewLineCutter returns a cutter that makes a message of each line that is not blank.
func NewLineCutter(file *File) Cutter { return lineCutter{file} }

func (c lineCutter) Cut() error {
	for in := c.In; in.Has(0); {
		length := in.LineEnd(0)
		if line := in.Data[:length]; !IsBlank(line) && (!in.EBCDIC || len(bytes.Trim(line, "\x40")) > 0) {
			c.EmitLine(length)
			return nil
		}
		in.Take(max(length, 1))
	}
	return io.EOF
}
