package format

import (
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

// linesDecoder rejects a message that lacks the path to a part, if it would otherwise reach no table.
type linesDecoder struct {
	Decoder
	feed *schema.Feed
}

func (d linesDecoder) Decode(m *source.Message) (Decoded, error) {
	decoded, err := d.Decoder.Decode(m)
	if err == nil && decoded.lacking > 0 && d.vanishes(decoded.Rows[0]) {
		return Decoded{}, asReason(fmt.Errorf("the message has no %q, and so would reach no table; "+
			"correct the feed's rows, or give such messages a deliverer with grain: message, or a filter that is false for them",
			d.feed.FirstPart(decoded.lacking).Path))
	}
	return decoded, err
}

// vanishes reports whether a message's one row reaches no deliverer only because it has no lines.
func (d linesDecoder) vanishes(row value.Row) bool {
	f := d.feed
	var record string
	if len(f.Records) > 0 {
		record = string(row[f.RecordType].Text())
	}
	if !slices.ContainsFunc(f.Deliverers, func(to schema.Deliverer) bool { return to.Takes(record) }) {
		return false
	}
	if f.Filter != nil {
		if keeps, _ := f.Filter.IsTrue(row); !keeps { // an error is reported later, when the filter runs
			return f.FilterNeedsLine(row)
		}
	}
	return !slices.ContainsFunc(f.Deliverers, func(to schema.Deliverer) bool { return to.Takes(record) && to.Grain == schema.GrainMessage })
}
