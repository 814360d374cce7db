package sink

import (
	"context"
	"strings"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// withdrawnColumns of ctrl_feed are a second bucketer.Tally: what replays have taken out of the first.
var withdrawnColumns = "withdrawn_" + strings.ReplaceAll(tallyColumns, ", ", ", withdrawn_")

// withdraw takes messages out of a feed's totals, for the bucket that loads them anew to count again.
func (tx *transaction) withdraw(ctx context.Context, feed string, t bucketer.Tally) error {
	less := dialect.List(strings.Split(tallyColumns, ", "), func(c string) string { return c + " = " + c + " - ?" })
	more := dialect.List(strings.Split(withdrawnColumns, ", "), func(c string) string { return c + " = COALESCE(" + c + ", 0) + ?" })
	return tx.exec(ctx, "UPDATE ctrl_feed SET "+less+", "+more+" WHERE feed = ?", append(append(tallyFields(&t), tallyFields(&t)...), feed)...)
}
