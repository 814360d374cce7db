package format

import (
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
)

// recordDecoder reads a message twice: for its record type, and then by that record's layout.
type recordDecoder struct {
	*UnreadFields
	feed    *schema.Feed
	typing  *decoder
	records map[string]*decoder
	known   string
}

func newRecordDecoder(feed *schema.Feed, clock Clock) *recordDecoder {
	d := &recordDecoder{
		UnreadFields: &UnreadFields{}, feed: feed, records: map[string]*decoder{},
		typing: newLayoutDecoder(feed.PartialLayout(feed.RecordType), &UnreadFields{}, clock),
	}
	var names []string
	for _, r := range feed.Records {
		d.records[r.Name] = newLayoutDecoder(r.Layout, d.UnreadFields, clock)
		names = append(names, r.Name)
	}
	d.known = strings.Join(names, ", ")
	return d
}

func (d *recordDecoder) Decode(m *source.Message) (Decoded, error) {
	typed, err := d.typing.Decode(m)
	if err != nil {
		return Decoded{}, err
	}
	name := typed.Rows[0][d.feed.RecordType].Text()
	record := d.records[string(name)]
	if record == nil {
		return Decoded{}, asReason(fmt.Errorf("column %q: %s is not among the feed's records: %s",
			d.feed.Columns[d.feed.RecordType].Name, Quote(name), d.known))
	}
	return record.Decode(m)
}
