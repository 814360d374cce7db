package load

import (
	"context"
	"strings"

	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

func (w *Writer) AddToTotals(ctx context.Context, tx *sqldb.Tx) error {
	totals := dialect.List(strings.Split(bucketlog.TallyColumns, ", "), func(c string) string { return c + " = " + c + " + ?" })
	values := bucketlog.TallyFields(&w.Load.Summary.Tally)
	if w.Load.Summary.Messages > 0 {
		totals, values = totals+", committed_at = ?", append(values, w.Feed.Store.Now())
	}
	return tx.Exec(ctx, "UPDATE ctrl_feed SET "+totals+", commit_no = ? WHERE feed = ?", append(values, w.Load.CommitNo, w.Feed.Name)...)
}
