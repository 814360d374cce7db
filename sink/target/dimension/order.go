package dimension

import (
	"fmt"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
)

var (
	receiptColumns = []string{layout.ScopeColumn, layout.SeqColumn, layout.StampColumn}
)

// stagedArrival spells the arrival of a staged row s.
func stagedArrival() string {
	return fmt.Sprintf("COALESCE(s.%s, s.bucket_id * %d + s.%s)", layout.ArrivalColumn, layout.ArrivalsPerBucket, layout.MessageColumn)
}

// storedArrival spells the arrival of a member or a logged event. Of one that release 0.1.0 stored, only the bucket is known.
func storedArrival(alias string) string {
	return fmt.Sprintf("COALESCE(%[1]s.%[2]s, %[1]s.%[3]s * %[4]d)", alias, layout.ArrivalColumn, originColumn, layout.ArrivalsPerBucket)
}

// notBefore says that one receipt is another, or follows it in its sequence. Each is given as the start of its columns' names.
func notBefore(a, b string) string {
	return fmt.Sprintf("%[1]s%[3]s = %[2]s%[3]s AND %[1]s%[4]s >= %[2]s%[4]s AND %[1]s%[5]s >= %[2]s%[5]s", a, b, layout.ScopeColumn, layout.SeqColumn, layout.StampColumn)
}

// winners keeps the winning event of each group, so that the order of delivery does not matter.
func (dim *dimension) winners(events string, group []string) string {
	byTime := "PARTITION BY " + dim.list("e", group) + " ORDER BY " + dim.each(dim.clock, "e.%[1]s DESC NULLS LAST, ", "")
	lastToArrive := dialect.List(receiptColumns, func(name string) string {
		return fmt.Sprintf("FIRST_VALUE(e.%[1]s) OVER (%[2]se.%[3]s DESC) AS bg_last_%[1]s", name, byTime, layout.ArrivalColumn)
	})
	bySource := fmt.Sprintf("CASE WHEN %s THEN e.%s END DESC NULLS LAST, e.%s DESC, e.%s DESC",
		notBefore("e.", "e.bg_last_"), layout.SeqColumn, layout.ArrivalColumn, layout.LineColumn)
	return fmt.Sprintf("SELECT * FROM (SELECT e.*, ROW_NUMBER() OVER (%s%s) AS bg_rank FROM (SELECT e.*, %s FROM (%s) e) e) r WHERE r.bg_rank = 1",
		byTime, bySource, lastToArrive, events)
}

// outranks says that the event n would win over the member o.
func (dim *dimension) outranks() string {
	const greater = "%[1]s.%%[1]s > %[2]s.%%[1]s OR %[1]s.%%[1]s IS NOT NULL AND %[2]s.%%[1]s IS NULL"
	byTime := dim.each(dim.clock, fmt.Sprintf("WHEN %s THEN 1 WHEN %s THEN 0 ", fmt.Sprintf(greater, "n", "o"), fmt.Sprintf(greater, "o", "n")), "")
	return fmt.Sprintf("CASE %sWHEN %s THEN 1 WHEN %s OR %s > n.%s THEN 0 ELSE 1 END = 1",
		byTime, notBefore("n.", "o."), notBefore("o.", "n."), storedArrival("o"), layout.ArrivalColumn)
}
