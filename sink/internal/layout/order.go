package layout

import (
	"fmt"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// These columns order the events of a dimension's member. The latest event wins. Of two with the same time, the one
// that arrived last wins, unless the other has a higher number in the same sequence, as after a redelivery or with
// several gateways. A higher number with an earlier stamp does not count, because it is from before the stream was
// recreated.
const (
	// ArrivalColumn combines the bucket's id and the message's number in it. Staging fills it only for a replayed
	// reject, which keeps its original position.
	ArrivalColumn = "bg_arrival_no"
	// ArrivalsPerBucket is more messages than a bucket can hold.
	ArrivalsPerBucket = 1_000_000_000

	// These columns store the message's receipt, with its scope hashed. They are NULL if the source has no sequence.
	ScopeColumn = "bg_source_id"
	SeqColumn   = "bg_source_no"
	StampColumn = "bg_source_stamp"
)

// OrderColumns are ArrivalColumn, ScopeColumn, SeqColumn and StampColumn.
var OrderColumns = Optional(Number, ArrivalColumn+", "+ScopeColumn+", "+SeqColumn+", "+StampColumn)

// StagedArrival is the SQL for the place of a staged row s in the order of arrival; see ArrivalColumn.
var StagedArrival = fmt.Sprintf("COALESCE(s.%s, s.bucket_id * %d + s.%s)", ArrivalColumn, ArrivalsPerBucket, MessageColumn)

// OrderedSpec is the Spec of a deliverer that may need OrderColumns.
type OrderedSpec interface{ NeedsOrder() bool }

// StagedOrderColumns returns OrderColumns if the feed sets attributes of a dimension, or another deliverer needs them.
func StagedOrderColumns(feed *schema.Feed) []dialect.Column {
	for _, d := range feed.Deliverers {
		ordered, ok := d.Spec.(OrderedSpec)
		if len(d.Described()) > 0 || ok && ordered.NeedsOrder() {
			return OrderColumns
		}
	}
	return nil
}
