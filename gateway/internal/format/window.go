package format

import (
	"bytes"
	"errors"
	"io"
)

const (
	readBytes     = 64 << 10
	endOfFileMark = 0x1a // the Ctrl-Z with which old Windows programs end a file
	// maxWindowBytes is how much of one record is held: enough to see that it is too long.
	maxWindowBytes = int(maxMessageBytes) + 2
)

// window is the part of a file that has been read and not yet cut. It reads only when asked for a byte that it
// lacks, since a read may block for as long as a file does not grow.
type window struct {
	from    io.Reader
	buffer  []byte
	data    []byte // within buffer
	err     error  // what ended the reading
	line    int    // of data[0], from 1
	offset  int64  // of data[0]
	afterCR bool
	starved bool // a byte was wanted after err
	ebcdic  bool
}

func newWindow(from io.Reader) *window { return &window{from: from, line: 1} }

// Read lets a decompressor or a converter take over from where the window is.
func (w *window) Read(into []byte) (int, error) {
	if !w.has(0) {
		return 0, w.err
	}
	n := copy(into, w.data)
	w.data = w.data[n:]
	return n, nil
}

// failure returns the error of a read, once the bytes before it have been used up.
func (w *window) failure() error {
	if !w.starved || errors.Is(w.err, io.EOF) {
		return nil
	}
	return w.err
}

// has reports whether data[i] exists, reading if need be. It does not at the file's end, or when the window is full.
func (w *window) has(i int) bool { return i < len(w.data) || w.readTo(i) }

func (w *window) readTo(i int) bool {
	for i >= len(w.data) {
		if w.full() {
			return false
		}
		if w.starved = w.err != nil; w.starved {
			return false
		}
		if len(w.data) == cap(w.data) {
			if 2*len(w.data) >= len(w.buffer) && len(w.buffer) < 2*maxWindowBytes {
				w.buffer = make([]byte, max(readBytes, min(2*len(w.buffer), 2*maxWindowBytes)))
			}
			w.data = w.buffer[:copy(w.buffer, w.data)]
		}
		var n int
		n, w.err = w.from.Read(w.data[len(w.data):min(cap(w.data), maxWindowBytes)])
		w.data = w.data[:len(w.data)+n]
	}
	return true
}

func (w *window) full() bool { return len(w.data) >= maxWindowBytes }

// hasText reports whether text stands at i.
func (w *window) hasText(i int, text string) bool {
	for j := range len(text) {
		if !w.has(i+j) || w.data[i+j] != text[j] {
			return false
		}
	}
	return true
}

// take cuts off n bytes, which stay valid until the window next reads.
func (w *window) take(n int) []byte {
	taken := w.data[:n:n]
	w.data, w.offset = w.data[n:], w.offset+int64(n)
	if n == 0 {
		return taken
	}
	if w.ebcdic {
		w.line += bytes.Count(taken, []byte{0x15}) + bytes.Count(taken, []byte{0x25})
		return taken
	}
	w.line += bytes.Count(taken, []byte("\n"))
	if bytes.IndexByte(taken, '\r') >= 0 {
		w.line += bytes.Count(taken, []byte("\r")) - bytes.Count(taken, []byte("\r\n"))
	}
	if w.afterCR && taken[0] == '\n' {
		w.line--
	}
	w.afterCR = taken[n-1] == '\r'
	return taken
}

// lineEnd finds the first CR or LF from i on, or else the end of all that the window can hold.
func (w *window) lineEnd(i int) int {
	if w.ebcdic {
		for w.has(i) && !endsLine(w.data[i], true) {
			i++
		}
		return i
	}
	const stride = 4096 // keeps the search for an LF short in a file that has none
	for w.has(i) {
		part := w.data[i:min(i+stride, len(w.data))]
		end := len(part)
		if lf := bytes.IndexByte(part, '\n'); lf >= 0 {
			end = lf
		}
		if cr := bytes.IndexByte(part[:end], '\r'); cr >= 0 {
			end = cr
		}
		if i += end; end < len(part) {
			return i
		}
	}
	return len(w.data)
}

// skipLine drops all up to the next line end, however far that is.
func (w *window) skipLine() {
	for w.has(0) && !endsLine(w.data[0], w.ebcdic) {
		w.take(w.lineEnd(0))
	}
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

func isSpace(c byte) bool { return c == ' ' || c == '\t' || isLineEnd(c) }

func isBlank(line []byte) bool {
	for _, c := range line {
		if !isSpace(c) && c != endOfFileMark {
			return false
		}
	}
	return true
}

// endsLine knows that EBCDIC has two line feeds.
func endsLine(b byte, ebcdic bool) bool {
	return b == '\r' || !ebcdic && b == '\n' || ebcdic && (b == 0x15 || b == 0x25)
}
