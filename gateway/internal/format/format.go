// Package format turns messages into a feed's rows. A format's scanner finds the values, and hands their
// text to the builder, which all formats share: it converts, checks and computes, and words the reasons.
package format

import (
	"bytes"
	"fmt"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
)

// Limits on one message. A message beyond one is a reject.
const (
	maxMessageBytes schema.ByteSize = 16 << 20
	maxDepth                        = 100 // values inside one another
	maxRows                         = 100_000
	maxValues                       = 1_000_000 // rows times columns
	maxTextBytes    schema.ByteSize = 64 << 20  // in all rows, where a message's own text counts once for each line
)

// Decoder reads the messages of one feed. It is not safe for concurrent use.
type Decoder interface {
	// Decode reads m.Body. The error is the reject's reason: valid UTF-8 without NUL, of at most 500 bytes.
	Decode(m *source.Message) (Decoded, error)
	// Unread says how often each field that no column reads has arrived since the last call.
	Unread() map[string]int64
}

// Decoded is the rows of a message. It is valid until the next Decode, and its texts may point into the message.
type Decoded struct {
	Rows []schema.Row
	// NoLines says that the repeated part is missing or empty. There is then one row, NULL in every PerLine column.
	NoLines bool
}

// scanner walks one message and tells its builder what it finds.
type scanner interface {
	scan(m *source.Message) error
}

var scanners = map[schema.Format]func(*schema.Feed, *builder, *unread) scanner{
	schema.JSON: newJSONScanner,
}

// New returns a decoder for the feed's format.
func New(feed *schema.Feed) Decoder {
	if len(feed.Records) > 0 {
		return newRecordDecoder(feed)
	}
	return newLayoutDecoder(feed, &unread{})
}

func newLayoutDecoder(feed *schema.Feed, fields *unread) *decoder {
	rows := newBuilder(feed)
	return &decoder{unread: fields, rows: rows, scanner: scanners[feed.Format](feed, rows, fields)}
}

// decoder reads messages that all have one layout.
type decoder struct {
	*unread
	scanner scanner
	rows    *builder
}

func (d *decoder) Decode(m *source.Message) (Decoded, error) {
	decoded, err := d.decode(m)
	if err != nil {
		return Decoded{}, asReason(err)
	}
	return decoded, nil
}

func (d *decoder) decode(m *source.Message) (Decoded, error) {
	if schema.ByteSize(len(m.Body)) > maxMessageBytes {
		return Decoded{}, fmt.Errorf("the message has %d bytes, more than the limit of %s", len(m.Body), maxMessageBytes)
	}
	d.rows.begin()
	if err := d.scanner.scan(m); err != nil {
		return Decoded{}, err
	}
	return d.rows.finish()
}

// markLength is the length of the byte-order mark that body starts with, or zero.
func markLength(body []byte) int {
	return len(body) - len(bytes.TrimPrefix(body, []byte("\ufeff")))
}
