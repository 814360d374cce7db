package load

import (
	"cmp"
	"context"
	"strconv"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

func (w *Writer) StoreRejects(ctx context.Context, tx *sqldb.Tx) error {
	now := w.Feed.Store.Now()
	return tx.Insert(ctx, "ctrl_reject", []string{"feed", "bucket_id", "message_no", "origin", "reason", "payload", "envelope", "rejected_at", "first_rejected_at"},
		func(yield func([]any) bool) {
			for number, r := range w.Bucket.Rejects() {
				first := w.Keys.History[number].FirstCame
				if w.Keys.Replay {
					first = cmp.Or(first, w.Keys.At)
				}
				if !yield(sqldb.Args{w.Feed.Name, w.Load.ID, number, layout.FitNote(r.Origin), layout.FitNote(r.Reason), notNull(r.Payload), notNull(r.Envelope), now, first}) {
					return
				}
			}
		})
}

func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// takeRejects moves replayed messages out of the buckets that rejected them, and out of the totals, which count
// them again with this bucket. So the ledger has each message once, with its latest outcome.
func (w *Writer) takeRejects(ctx context.Context, tx *sqldb.Tx) error {
	receipts := w.Bucket.Receipts()
	for _, scope := range receipts.Scopes() {
		if !reject.IsReplay(scope) {
			continue
		}
		bucket, err := strconv.ParseInt(scope[len(reject.RejectScope):], 10, 64)
		if err == nil {
			err = w.TakeRejectsOf(ctx, tx, bucket, receipts.Spans(scope))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) TakeRejectsOf(ctx context.Context, tx *sqldb.Tx, bucket int64, runs []bucketer.Span) error {
	var n int64
	for _, run := range runs {
		n += int64(run.Last-run.First) + 1
	}
	taken, err := tx.Change(ctx, "DELETE FROM ctrl_reject WHERE bucket_id = ? AND message_no >= ? AND message_no <= ?",
		bucket, int64(runs[0].First), int64(runs[len(runs)-1].Last))
	if err != nil {
		return err
	}
	if taken != n {
		return reject.ErrOtherReplay
	}
	logged, err := tx.Change(ctx, "UPDATE ctrl_bucket SET message_count = message_count - ?, reject_count = reject_count - ? WHERE bucket_id = ?", n, n, bucket)
	if err == nil && logged == 0 {
		err = tx.Exec(ctx, "UPDATE ctrl_feed SET pruned_message_count = pruned_message_count - ? WHERE feed = ?", n, w.Feed.Name)
	} else if err == nil {
		err = reject.StoreTransfers(ctx, tx, bucket, runs, w.Load.ID)
	}
	if err != nil {
		return err
	}
	return bucketlog.Withdraw(ctx, tx, w.Feed.Name, bucketer.Tally{Messages: n, Rejected: n})
}
