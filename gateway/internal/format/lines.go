package format

import (
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
)

// linesDecoder rejects a message in which a part's path is missing, if no table would then get any row of the message.
type linesDecoder struct {
	Decoder
	feed *schema.Feed
}

func (d linesDecoder) Decode(m *source.Message) (Decoded, error) {
	decoded, err := d.Decoder.Decode(m)
	if err != nil {
		return decoded, err
	}
	for _, level := range decoded.lacking {
		if d.vanishes(decoded, level) {
			return Decoded{}, asReason(fmt.Errorf("the message has no %q, and so would reach no table; "+
				"correct the feed's rows, or give such messages a deliverer with grain: message, "+
				"or a filter that is false for them", d.feed.FirstPart(level).Path))
		}
	}
	return decoded, nil
}

// vanishes reports whether the missing level is the only reason why no deliverer would take the message.
func (d linesDecoder) vanishes(decoded Decoded, lacking int) bool {
	f, first := d.feed, decoded.Rows[0]
	var record string
	if len(f.Records) > 0 {
		record = string(first[f.RecordType].Text())
	}
	var taken, missed, reached bool
	for i := range f.Deliverers {
		if to := &f.Deliverers[i]; to.Takes(record) {
			level := f.GrainLevel(to.Grain)
			isOfGrain := func(row value.Row) bool { return f.RowLevel(row, decoded.NoLines) == level }
			taken, missed = true, missed || f.Within(level, lacking)
			reached = reached || level == 0 || slices.ContainsFunc(decoded.Rows, isOfGrain)
		}
	}
	if taken && f.Filter != nil && (decoded.NoLines || !reached) {
		if keeps, _ := f.Filter.IsTrue(first); !keeps { // an error is reported later, when the filter runs
			return f.FilterNeedsLine(first)
		}
	}
	return missed && !reached
}
