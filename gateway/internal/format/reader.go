package format

import (
	"errors"
	"fmt"
	"io"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
)

const maxNotes = 20

// cutter finds a format's messages in a file. cut has its reader emit one, or returns io.EOF or why the file is refused.
type cutter interface {
	cut() error
}

// Reader cuts a file into messages, in bounded memory. The same feed cuts the same bytes in the same places, however
// they arrive, and a message is handed out without reading beyond the end of its last line.
type Reader struct {
	feed   *schema.Feed
	in     *window
	cutter cutter

	charset   string // that the file is known to be in; the window then holds UTF-8
	converted bool   // from another than UTF-8
	seenUTF8  bool   // a record has had valid UTF-8 beyond ASCII
	context   fileContext
	encoded   []byte

	message source.Message
	midLine bool // the last message was the start of an overlong line
	line    int
	start   int64
	notes   []string
	noted   int
	err     error
}

// NewReader reads nothing yet.
func NewReader(feed *schema.Feed, file io.Reader) *Reader {
	return &Reader{feed: feed, in: newWindow(file)}
}

// Next returns a message that is valid until the next call. Its receipt, origin, subject and arrival time are for the
// caller to set. An error is final: io.EOF, that of a read, or, before any message, why this feed cannot read the file.
func (r *Reader) Next() (*source.Message, error) {
	if r.err != nil {
		return nil, r.err
	}
	r.message = source.Message{}
	r.err = r.next()
	// A failed read may have cut a record short. Only damage in the file itself will be there the next time too.
	if failure := r.in.failure(); failure != nil {
		if r.err = failure; errors.Is(failure, ErrBrokenGzip) {
			r.err, r.message.Flaw = io.EOF, failure
			r.line, r.start = r.in.line, r.in.offset-int64(len(r.message.Payload))+1
			r.message.Payload = append(r.message.Payload, r.in.data...)
			return &r.message, nil
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	return &r.message, nil
}

func (r *Reader) next() error {
	if r.cutter == nil {
		if err := r.open(); err != nil {
			return err
		}
		r.cutter = formats[r.feed.Format].newCutter(r)
	}
	if r.midLine {
		r.in.skipLine()
		r.midLine = false
	}
	return r.cutter.cut()
}

// Line is where the last message starts, from 1. In a file of fixed-length records it is the record's number.
func (r *Reader) Line() int { return r.line }

// Start is the position of the last message's first byte, from 1, in the file as it is once unpacked and converted.
func (r *Reader) Start() int64 { return r.start }

// Notes returns what the reader has inferred or passed over since the last call, for the user to see.
func (r *Reader) Notes() []string {
	notes := r.notes
	r.notes = nil
	return notes
}

func (r *Reader) notef(format string, args ...any) {
	if r.noted++; r.noted <= maxNotes {
		r.notes = append(r.notes, fmt.Sprintf(format, args...))
	}
}

func (r *Reader) contextChanged() { r.encoded = r.context.encode() }

var errOverlong = fmt.Errorf("the record is longer than the limit of %s, and only its start is kept", maxMessageBytes)

// emit makes a message of the window's first n bytes.
func (r *Reader) emit(n int) {
	m := &r.message
	r.line, r.start = r.in.line, r.in.offset+1
	m.Payload = r.in.take(n)
	m.Body, m.Charset, m.Context = m.Payload, r.charset, r.encoded
	if n > int(maxMessageBytes) {
		m.Flaw = errOverlong
	}
}

// emitLine is emit for a record that ends with its line.
func (r *Reader) emitLine(n int) {
	r.detectEncoding(r.in.data[:n])
	r.emit(n)
	r.midLine = r.message.Flaw != nil
}
