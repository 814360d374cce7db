package format

import (
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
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
	Rows []value.Row
	// NoLines says that the repeated part is missing or empty. There is then one row, NULL in every PerLine column.
	NoLines bool

	lacksLines bool // the repeated part is missing, rather than empty
}

// Filtered reports whether the feed's filter has left the message without a row.
func (d Decoded) Filtered() bool { return len(d.Rows) == 0 }

// New returns a decoder for the feed's format and filter.
func New(feed *schema.Feed) Decoder {
	d := newUnfilteredDecoder(feed)
	if len(feed.Rows) > 0 {
		d = linesDecoder{d, feed}
	}
	if feed.Filter != nil {
		d = filteringDecoder{d, feed.Filter}
	}
	return checkingKeys(d, feed)
}

func newUnfilteredDecoder(feed *schema.Feed) Decoder {
	if len(feed.Records) > 0 {
		return newRecordDecoder(feed)
	}
	return newLayoutDecoder(feed, &UnreadFields{})
}

func newLayoutDecoder(feed *schema.Feed, fields *UnreadFields) *decoder {
	rows := newBuilder(feed)
	return &decoder{UnreadFields: fields, input: newInput(feed), rows: rows, scanner: specOf(feed).NewScanner(feed, rows, fields)}
}

// decoder reads messages that all have one layout.
type decoder struct {
	*UnreadFields
	input   *Input
	scanner Scanner
	rows    *Builder
}

func (d *decoder) Decode(m *source.Message) (Decoded, error) {
	decoded, err := d.decode(m)
	if err != nil {
		return Decoded{}, asReason(err)
	}
	return decoded, nil
}

func (d *decoder) decode(m *source.Message) (Decoded, error) {
	if err := d.input.read(m); err != nil {
		return Decoded{}, err
	}
	d.rows.begin()
	if err := d.scanner.Scan(d.input); err != nil {
		return Decoded{}, err
	}
	for _, column := range d.rows.meta {
		if err := d.rows.setMeta(column, m); err != nil {
			return Decoded{}, err
		}
	}
	return d.rows.finish()
}
