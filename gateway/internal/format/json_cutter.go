package format

import (
	"bytes"
	"errors"
	"io"
)

const recordMark = 0x1e // starts each text of an RFC 7464 sequence

// jsonCutter finds the documents of a file, or the elements of its top-level array. It only follows brackets and
// strings; what else is wrong with a document is for the scanner to say.
type jsonCutter struct {
	*Reader
	inArray bool
	bare    bool // an object has stood outside an array, so an array is no longer the file's own
	oneLine bool // the last document was one line
	// remainder is what is left of an overlong document, whose parts must not pass for messages.
	remainder *jsonRemainder
}

func newJSONCutter(r *Reader) cutter { return &jsonCutter{Reader: r} }

func (c *jsonCutter) cut() error {
	in := c.in
	if c.remainder != nil {
		for in.has(0) && c.remainder.takes(in.data[0]) {
			in.take(1)
		}
		c.remainder = nil
	}
	for indent := 0; in.has(0); in.take(1) {
		switch first := in.data[0]; {
		case isLineEnd(first):
			indent = 0
		case isSpace(first) || first == ',' || first == endOfFileMark || first == recordMark:
			indent++
		case first == '[' && !c.inArray && !c.bare:
			c.inArray = true
		case first == ']' && c.inArray:
			c.inArray = false
		default:
			c.bare = c.bare || !c.inArray && first == '{'
			if c.emit(c.document(indent)); c.message.Flaw != nil {
				c.remainder = &jsonRemainder{indent: indent, inArray: c.inArray}
				for _, b := range c.message.Payload {
					c.remainder.takes(b)
				}
			}
			return nil
		}
	}
	if c.inArray {
		c.inArray = false
		c.emit(0)
		c.message.Flaw = errors.New("the file ends before its array does, so it may be cut short")
		return nil
	}
	return io.EOF
}

// document returns the length of the document that the window starts with.
func (c *jsonCutter) document(indent int) int {
	in := c.in
	if !c.inArray && in.data[0] != '{' {
		return in.lineEnd(0)
	}
	var last byte // outside strings, and no space
	depth, lines, lineStart := 0, 1, false
	for i := 0; in.has(i); i++ {
		b := in.data[i]
		switch {
		case isLineEnd(b):
			if depth == 0 || lines == 1 && c.oneLine && !c.inArray && last != ',' && last != '{' && last != '[' {
				return i
			}
			lines, lineStart = lines+1, true
			continue
		case b == ' ' || b == '\t':
			continue
		case lineStart && !mayFollow(last, b), lines > 1 && depth > maxDepth:
			return c.broken(indent)
		case b == '"':
			if i = c.stringEnd(i + 1); i == len(in.data) || in.data[i] != '"' {
				if lines == 1 {
					return i
				}
				return c.broken(indent)
			}
		case depth == 0 && i > 0 && (b == ',' || b == ']'):
			return i
		case b == '{' || b == '[':
			depth++
		case b == '}' || b == ']':
			if depth--; depth <= 0 {
				c.oneLine = lines == 1
				return c.withJunk(i + 1)
			}
		}
		last, lineStart = b, false
	}
	return c.broken(indent)
}

// mayFollow holds the first byte of a line against the last of the line before.
func mayFollow(last, first byte) bool {
	switch first {
	case ',', ':', '}', ']':
		return true
	case '{':
		return last == '[' || last == ',' || last == ':'
	}
	return last == '[' || last == ',' || last == ':' || last == '{'
}

// stringEnd finds the closing quote, or else the end of the line.
func (c *jsonCutter) stringEnd(i int) int {
	for escaped := false; c.in.has(i); i++ {
		b := c.in.data[i]
		if b == '"' && !escaped || isLineEnd(b) {
			break
		}
		escaped = b == '\\' && !escaped
	}
	return i
}

// withJunk extends a document over the rest of its line, unless that is blank or starts another.
func (c *jsonCutter) withJunk(end int) int {
	for i := end; !c.inArray && c.in.has(i); i++ {
		switch b := c.in.data[i]; {
		case b == '{' || isLineEnd(b) || b == endOfFileMark:
			return end
		case !isSpace(b) && b != ',':
			return c.in.lineEnd(i)
		}
	}
	return end
}

// broken ends a document that does not close before the next line that is indented no deeper than it.
func (c *jsonCutter) broken(indent int) int {
	in := c.in
	for end := in.lineEnd(0); ; {
		i, depth := end, 0
		for ; in.has(i) && isSpace(in.data[i]); i++ {
			if depth++; isLineEnd(in.data[i]) {
				depth = 0
			}
		}
		if i == len(in.data) || depth <= indent && in.data[i] != '}' || c.inArray && depth < indent {
			return len(bytes.TrimRight(in.data[:end], " \t"))
		}
		if end = in.lineEnd(i); depth <= indent {
			return end
		}
	}
}

// jsonRemainder follows a document that is too long to hold, until it closes or a line starts another.
type jsonRemainder struct {
	indent, column    int
	depth             int
	inArray           bool
	inString, escaped bool
	lineStart         bool
}

func (r *jsonRemainder) takes(b byte) bool {
	switch {
	case isLineEnd(b):
		r.inString, r.lineStart, r.column = false, true, 0
		return r.depth > 0
	case r.inString:
		r.inString, r.escaped = b != '"' || r.escaped, b == '\\' && !r.escaped
	case isSpace(b):
		r.column++
		return true
	case r.inArray && r.depth == 0 && (b == ',' || b == ']'), r.lineStart && b == '{' && r.column <= r.indent:
		return false
	case b == '{' || b == '[':
		r.depth++
	case b == '}' || b == ']':
		r.depth--
	default:
		r.inString = b == '"'
	}
	r.lineStart = false
	return true
}
