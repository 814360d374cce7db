package layout

import (
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Of a member's events the latest wins, and of one instant the later in the source. That is the one that arrived last,
// unless another has a higher number in the same sequence, as after a redelivery or with several gateways. A higher
// number with an earlier stamp does not count: it is from before the stream was made again.
const (
	// ArrivalColumn is the bucket and the message's number in it, as one number. Staging has it only for a replayed
	// reject, which keeps the place where it was rejected.
	ArrivalColumn = "bg_arrival_no"
	// ArrivalsPerBucket is more messages than a bucket can hold.
	ArrivalsPerBucket = 1_000_000_000

	// These are the message's receipt, with a hash for its scope. They are NULL where the source has no sequence.
	ScopeColumn = "bg_source_id"
	SeqColumn   = "bg_source_no"
	StampColumn = "bg_source_stamp"
)

var (
	OrderColumns = Optional(Number, ArrivalColumn+", "+ScopeColumn+", "+SeqColumn+", "+StampColumn)
)

// StagedOrderColumns returns orderColumns for a feed that gives a dimension attributes, and none for any other.
func StagedOrderColumns(feed *schema.Feed) []dialect.Column {
	for _, d := range feed.Deliverers {
		if len(d.Described()) > 0 {
			return OrderColumns
		}
	}
	return nil
}
