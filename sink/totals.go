package sink

import (
	"context"
	"strings"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// tallyColumns are a bucketer.Tally, in the order of its fields.
const tallyColumns = "message_count, loaded_count, reject_count, filtered_count, repeated_count, shed_count, redelivered_count, row_count"

// withdrawnColumns of ctrl_feed are a second bucketer.Tally: what replays have taken out of the first.
var withdrawnColumns = "withdrawn_" + strings.ReplaceAll(tallyColumns, ", ", ", withdrawn_")

// tallyFields matches tallyColumns. database/sql reads through pointers, so they serve as arguments too.
func tallyFields(t *bucketer.Tally) []any {
	return []any{&t.Messages, &t.Loaded, &t.Rejected, &t.Filtered, &t.Repeated, &t.Shed, &t.Redelivered, &t.Rows}
}

func (w *loadWriter) addToTotals(ctx context.Context, tx *transaction) error {
	totals := dialect.List(strings.Split(tallyColumns, ", "), func(c string) string { return c + " = " + c + " + ?" })
	values := tallyFields(&w.load.Summary.Tally)
	if w.load.Summary.Messages > 0 {
		totals, values = totals+", committed_at = ?", append(values, w.feed.store.Now())
	}
	return tx.exec(ctx, "UPDATE ctrl_feed SET "+totals+", commit_no = ? WHERE feed = ?", append(values, w.load.commit, w.feed.Name)...)
}

// withdraw takes messages out of a feed's totals, for the bucket that loads them anew to count again.
func (tx *transaction) withdraw(ctx context.Context, feed string, t bucketer.Tally) error {
	less := dialect.List(strings.Split(tallyColumns, ", "), func(c string) string { return c + " = " + c + " - ?" })
	more := dialect.List(strings.Split(withdrawnColumns, ", "), func(c string) string { return c + " = COALESCE(" + c + ", 0) + ?" })
	return tx.exec(ctx, "UPDATE ctrl_feed SET "+less+", "+more+" WHERE feed = ?", append(append(tallyFields(&t), tallyFields(&t)...), feed)...)
}
