package dimension

import (
	"fmt"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
)

// ranking decides which of a member's events wins. The latest does, and of those at one instant, the last in the source.
// That is the last to arrive, unless another has a later receipt in the same sequence, as after a redelivery.
type ranking struct{ *table }

var receiptColumns = []string{layout.ScopeColumn, layout.SeqColumn, layout.StampColumn}

// storedArrival returns the SQL for a member's or logged event's place in the order of arrival (layout.ArrivalColumn).
// For rows that release 0.1.0 stored, only the bucket is known.
func storedArrival(alias string) string {
	return fmt.Sprintf("COALESCE(%[1]s.%[2]s, %[1]s.%[3]s * %[4]d)",
		alias, layout.ArrivalColumn, originColumn, layout.ArrivalsPerBucket)
}

// notBefore returns the condition that receipt a equals receipt b, or follows it in the same sequence.
// Each is given as the prefix of its columns.
func notBefore(a, b string) string {
	return fmt.Sprintf("%[1]s%[3]s = %[2]s%[3]s AND %[1]s%[4]s >= %[2]s%[4]s AND %[1]s%[5]s >= %[2]s%[5]s",
		a, b, layout.ScopeColumn, layout.SeqColumn, layout.StampColumn)
}

// winners selects the winning event of each group from a query of events.
func (r ranking) winners(events string, group []string) string {
	byTime := "PARTITION BY " + r.list("e", group) + " ORDER BY " + r.each(r.clock, "e.%[1]s DESC NULLS LAST, ", "")
	lastToArrive := dialect.List(receiptColumns, func(name string) string {
		return fmt.Sprintf("FIRST_VALUE(e.%[1]s) OVER (%[2]se.%[3]s DESC) AS bg_last_%[1]s", name, byTime, layout.ArrivalColumn)
	})
	bySource := fmt.Sprintf("CASE WHEN %s THEN e.%s END DESC NULLS LAST, e.%s DESC, e.%s DESC",
		notBefore("e.", "e.bg_last_"), layout.SeqColumn, layout.ArrivalColumn, layout.LineColumn)
	return fmt.Sprintf("SELECT * FROM (SELECT e.*, ROW_NUMBER() OVER (%s%s) AS bg_rank "+
		"FROM (SELECT e.*, %s FROM (%s) e) e) r WHERE r.bg_rank = 1", byTime, bySource, lastToArrive, events)
}

// outranks returns the condition that the event n wins over the stored row o.
func (r ranking) outranks() string {
	const greater = "%[1]s.%%[1]s > %[2]s.%%[1]s OR %[1]s.%%[1]s IS NOT NULL AND %[2]s.%%[1]s IS NULL"
	newer, older := fmt.Sprintf(greater, "n", "o"), fmt.Sprintf(greater, "o", "n")
	byTime := r.each(r.clock, fmt.Sprintf("WHEN %s THEN 1 WHEN %s THEN 0 ", newer, older), "")
	return fmt.Sprintf("CASE %sWHEN %s THEN 1 WHEN %s OR %s > n.%s THEN 0 ELSE 1 END = 1",
		byTime, notBefore("n.", "o."), notBefore("o.", "n."), storedArrival("o"), layout.ArrivalColumn)
}
