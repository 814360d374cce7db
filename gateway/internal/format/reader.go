package format

import (
	"errors"
	"io"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
)

// Reader cuts a file into messages, in bounded memory. The same feed cuts the same bytes in the same places, however
// they arrive, and a message is handed out without reading beyond the end of its last line.
type Reader struct {
	file   File
	cutter Cutter
	err    error
}

// NewReader reads nothing yet.
func NewReader(feed *schema.Feed, file io.Reader) *Reader {
	return &Reader{file: File{Feed: feed, In: newWindow(file)}}
}

// Next returns a message that is valid until the next call. Its receipt, origin, subject and arrival time are for the
// caller to set. An error is final: io.EOF, that of a read, or, before any message, why this feed cannot read the file.
func (r *Reader) Next() (*source.Message, error) {
	if r.err != nil {
		return nil, r.err
	}
	r.file.Message = source.Message{}
	r.err = r.next()
	// A failed read may have cut a record short. Only damage in the file itself will be there the next time too.
	if failure := r.file.In.failure(); failure != nil {
		if r.err = failure; errors.Is(failure, ErrBrokenGzip) {
			r.err, r.file.Message.Flaw = io.EOF, failure
			r.file.Line, r.file.start = r.file.In.Line, r.file.In.offset-int64(len(r.file.Message.Payload))+1
			r.file.Message.Payload = append(r.file.Message.Payload, r.file.In.Data...)
			return &r.file.Message, nil
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	return &r.file.Message, nil
}

func (r *Reader) next() error {
	if r.cutter == nil {
		if err := r.file.open(); err != nil {
			return err
		}
		r.cutter = specOf(r.file.Feed).NewCutter(&r.file)
	}
	if r.file.midLine {
		r.file.In.skipLine()
		r.file.midLine = false
	}
	return r.cutter.Cut()
}

// Line is where the last message starts, from 1. In a file of fixed-length records it is the record's number.
func (r *Reader) Line() int { return r.file.Line }

// Start is the position of the last message's first byte, from 1, in the file as it is once unpacked and converted.
func (r *Reader) Start() int64 { return r.file.start }

// Notes returns what the reader has inferred or skipped since the last call, for the user to see.
func (r *Reader) Notes() []string {
	notes := r.file.notes
	r.file.notes = nil
	return notes
}
