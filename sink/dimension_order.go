package sink

import (
	"fmt"
	"hash/fnv"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Of a member's events the latest wins, and of one instant the later in the source. That is the one that arrived last,
// unless another has a higher number in the same sequence, as after a redelivery or with several gateways. A higher
// number with an earlier stamp does not count: it is from before the stream was made again.
const (
	// arrivalColumn is the bucket and the message's number in it, as one number. Staging has it only for a replayed
	// reject, which keeps the place where it was rejected.
	arrivalColumn = "bg_arrival_no"
	// arrivalsPerBucket is more messages than a bucket can hold.
	arrivalsPerBucket = 1_000_000_000

	// These are the message's receipt, with a hash for its scope. They are NULL where the source has no sequence.
	scopeColumn = "bg_source_id"
	seqColumn   = "bg_source_no"
	stampColumn = "bg_source_stamp"
)

var (
	receiptColumns = []string{scopeColumn, seqColumn, stampColumn}
	orderColumns   = optional(numberType, arrivalColumn+", "+scopeColumn+", "+seqColumn+", "+stampColumn)
)

// stagedOrderColumns returns orderColumns for a feed that gives a dimension attributes, and none for any other.
func stagedOrderColumns(feed *schema.Feed) []dialect.Column {
	for _, d := range feed.Deliverers {
		if len(d.Described()) > 0 {
			return orderColumns
		}
	}
	return nil
}

// orderValues fills orderColumns. It remembers the last scope, which seldom changes.
type orderValues struct {
	scope string
	hash  int64
}

func (o *orderValues) fill(values schema.Row, r bucketer.Receipt) {
	clear(values)
	if bucket, message, isReject := RejectOf(r); isReject {
		values[0] = schema.IntValue(bucket*arrivalsPerBucket + int64(message))
		return
	}
	if r.Scope == "" {
		return
	}
	if r.Scope != o.scope {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(r.Scope))
		o.scope, o.hash = r.Scope, int64(hash.Sum64()>>1)
	}
	values[1], values[2], values[3] = schema.IntValue(o.hash), schema.IntValue(int64(r.Seq)), schema.IntValue(r.Stamp)
}

// stagedArrival spells the arrival of a staged row s.
func stagedArrival() string {
	return fmt.Sprintf("COALESCE(s.%s, s.bucket_id * %d + s.%s)", arrivalColumn, arrivalsPerBucket, messageColumn)
}

// storedArrival spells the arrival of a member or a logged event. Of one that release 0.1.0 stored, only the bucket is known.
func storedArrival(alias string) string {
	return fmt.Sprintf("COALESCE(%[1]s.%[2]s, %[1]s.%[3]s * %[4]d)", alias, arrivalColumn, originColumn, arrivalsPerBucket)
}

// notBefore says that one receipt is another, or follows it in its sequence. Each is given as the start of its columns' names.
func notBefore(a, b string) string {
	return fmt.Sprintf("%[1]s%[3]s = %[2]s%[3]s AND %[1]s%[4]s >= %[2]s%[4]s AND %[1]s%[5]s >= %[2]s%[5]s", a, b, scopeColumn, seqColumn, stampColumn)
}

// winners keeps the winning event of each group, so that the order of delivery does not matter.
func (dim *dimension) winners(events string, group []string) string {
	byTime := "PARTITION BY " + dim.list("e", group) + " ORDER BY " + dim.each(dim.clock, "e.%[1]s DESC NULLS LAST, ", "")
	lastToArrive := dialect.List(receiptColumns, func(name string) string {
		return fmt.Sprintf("FIRST_VALUE(e.%[1]s) OVER (%[2]se.%[3]s DESC) AS bg_last_%[1]s", name, byTime, arrivalColumn)
	})
	bySource := fmt.Sprintf("CASE WHEN %s THEN e.%s END DESC NULLS LAST, e.%s DESC, e.%s DESC",
		notBefore("e.", "e.bg_last_"), seqColumn, arrivalColumn, lineColumn)
	return fmt.Sprintf("SELECT * FROM (SELECT e.*, ROW_NUMBER() OVER (%s%s) AS bg_rank FROM (SELECT e.*, %s FROM (%s) e) e) r WHERE r.bg_rank = 1",
		byTime, bySource, lastToArrive, events)
}

// outranks says that the event n would win over the member o.
func (dim *dimension) outranks() string {
	const greater = "%[1]s.%%[1]s > %[2]s.%%[1]s OR %[1]s.%%[1]s IS NOT NULL AND %[2]s.%%[1]s IS NULL"
	byTime := dim.each(dim.clock, fmt.Sprintf("WHEN %s THEN 1 WHEN %s THEN 0 ", fmt.Sprintf(greater, "n", "o"), fmt.Sprintf(greater, "o", "n")), "")
	return fmt.Sprintf("CASE %sWHEN %s THEN 1 WHEN %s OR %s > n.%s THEN 0 ELSE 1 END = 1",
		byTime, notBefore("n.", "o."), notBefore("o.", "n."), storedArrival("o"), arrivalColumn)
}
