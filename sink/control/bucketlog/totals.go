package bucketlog

import (
	"context"
	"strings"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// TallyColumns store a bucketer.Tally, in the order of its fields.
const TallyColumns = "message_count, loaded_count, reject_count, filtered_count, repeated_count, " +
	"shed_count, redelivered_count, row_count"

// WithdrawnColumns store a second tally in ctrl_feed: what replays have taken out of the feed's totals.
var WithdrawnColumns = "withdrawn_" + strings.ReplaceAll(TallyColumns, ", ", ", withdrawn_")

// TallyFields returns pointers in the order of TallyColumns. They serve both for scanning and as arguments.
func TallyFields(t *bucketer.Tally) []any {
	return []any{&t.Messages, &t.Loaded, &t.Rejected, &t.Filtered, &t.Repeated, &t.Shed, &t.Redelivered, &t.Rows}
}

// Withdraw takes messages out of a feed's totals, because the bucket that loads them again will count them again.
func Withdraw(ctx context.Context, tx *sqldb.Tx, feed string, t bucketer.Tally) error {
	less := dialect.List(strings.Split(TallyColumns, ", "), func(c string) string { return c + " = " + c + " - ?" })
	more := dialect.List(strings.Split(WithdrawnColumns, ", "),
		func(c string) string { return c + " = COALESCE(" + c + ", 0) + ?" })
	return tx.Exec(ctx, "UPDATE ctrl_feed SET "+less+", "+more+" WHERE feed = ?",
		append(append(TallyFields(&t), TallyFields(&t)...), feed)...)
}
