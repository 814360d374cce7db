package format

import (
	"errors"
	"fmt"
	"io"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
)

// FileError says that a file cannot be read at all through this feed. It comes before any message.
type FileError struct{ Err error }

func (e *FileError) Error() string { return e.Err.Error() }
func (e *FileError) Unwrap() error { return e.Err }

// Reader cuts a file into messages, in bounded memory. The same feed cuts the same bytes in the same places, however
// they arrive, and a message is handed out without reading beyond the end of its last line.
type Reader struct {
	in      window
	feed    *schema.Feed
	cut     func() error
	message source.Message
	line    int
	notes   []string
	err     error
}

// NewReader reads nothing yet.
func NewReader(feed *schema.Feed, file io.Reader) *Reader {
	r := &Reader{feed: feed, in: window{from: file, line: 1}}
	r.cut = (&jsonCutter{Reader: r}).cut
	return r
}

// Next returns a message that is valid until the next call. Its receipt, origin, subject and arrival time are for the
// caller to set. The error is io.EOF, a *FileError or that of a read, and it is final.
func (r *Reader) Next() (*source.Message, error) {
	if r.err == nil {
		r.message = source.Message{}
		r.err = r.cut()
	}
	if r.in.err != nil && !errors.Is(r.in.err, io.EOF) && (r.err != nil || len(r.in.data) == 0) {
		r.err = r.in.err // the read may have cut this record short
	}
	if r.err != nil {
		return nil, r.err
	}
	return &r.message, nil
}

// Line is where the last message starts, from 1. In a file of fixed-length records it is the record's number.
func (r *Reader) Line() int { return r.line }

// Notes returns what the reader has inferred or passed over since the last call, for the user to see.
func (r *Reader) Notes() []string {
	notes := r.notes
	r.notes = nil
	return notes
}

var errOverlong = fmt.Errorf("the record is longer than the limit of %s, and only its start is kept", maxMessageBytes)

// emit makes a message of the window's first n bytes.
func (r *Reader) emit(n int) {
	r.line = r.in.line
	r.message.Payload = r.in.take(n)
	r.message.Body = r.message.Payload
	if n > int(maxMessageBytes) {
		r.message.Flaw = errOverlong
	}
}
