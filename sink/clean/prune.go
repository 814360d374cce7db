package clean

import (
	"context"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load"
	"github.com/bucketgate/bucketgate/sink/load/dedupe"
	"github.com/bucketgate/bucketgate/sink/load/reject"
	"github.com/bucketgate/bucketgate/sink/target/kinds"
	"github.com/bucketgate/bucketgate/sink/task"
)

const (
	// DigestRetention is how long digests are kept after the queue has confirmed that their messages are gone.
	// A loader that has not read the ledger for that long is fenced.
	DigestRetention = 2 * time.Minute
	// gatewayRetention is how long the row of a gateway that vanished is kept.
	gatewayRetention = 24 * time.Hour
	// pruneStep is how much of the bucket log is forgotten at a time, so that partial results fold well.
	pruneStep = time.Hour
)

// Prune removes from the control tables what nothing needs any more. Totals, rejects and gaps stay.
func Prune(ctx context.Context, f *control.Feed, keep dedupe.Retention) error {
	s := f.Store
	now := s.Now()
	err := pruneDigests(ctx, f, now.Add(-keep.Digests))
	if err == nil {
		err = pruneLog(ctx, f, now.Add(-keep.Log), min(pruneStep, keep.Log))
	}
	if err == nil {
		_, err = s.Update(ctx, "DELETE FROM ctrl_gateway WHERE feed = ? AND seen_at < ?", f.Name, now.Add(-gatewayRetention))
	}
	if err == nil {
		err = task.PruneEvents(ctx, f, now)
	}
	if err == nil {
		err = dedupe.NewKeys(f).PruneKeys(ctx, now, keep)
	}
	if err != nil {
		return fmt.Errorf("prune the control tables: %w", err)
	}
	return nil
}

func pruneDigests(ctx context.Context, f *control.Feed, before time.Time) error {
	var last int64
	err := f.Store.Read.One(ctx, "SELECT MAX(commit_no) FROM ctrl_receipt WHERE feed = ? AND confirmed_at <= ?", sqldb.Args{f.Name, before}, &last)
	if err != nil || last == 0 {
		return err
	}
	return f.Store.Transact(ctx, sqldb.ForPruning, func(tx *sqldb.Tx) error {
		if err := tx.Exec(ctx, "UPDATE ctrl_feed SET pruned_commit_no = ? WHERE feed = ? AND pruned_commit_no < ?", last, f.Name, last); err != nil {
			return err
		}
		return tx.Exec(ctx, "DELETE FROM ctrl_receipt WHERE feed = ? AND commit_no <= ? AND confirmed_at <= ?", f.Name, last, before)
	})
}

// pruneLog forgets the oldest buckets, up to the first that is not deleted or was deleted too recently.
func pruneLog(ctx context.Context, f *control.Feed, before time.Time, step time.Duration) error {
	s := f.Store
	oldest, err := bucketlog.Read(ctx, s.Read, "feed = ? AND "+bucketlog.IsDropped+" ORDER BY bucket_id "+s.Dialect.Limit(1), f.Name)
	if err != nil || len(oldest) == 0 || oldest[0].DeliveredAt.After(before.Add(-step)) {
		return err
	}
	var last int64
	err = s.Read.Bulk().One(ctx, `SELECT MAX(bucket_id) FROM ctrl_bucket WHERE feed = ? AND bucket_id < (
		SELECT COALESCE(MIN(bucket_id), 9223372036854775807) FROM ctrl_bucket WHERE feed = ? AND (NOT `+bucketlog.IsDropped+` OR deleted_at > ?))`,
		sqldb.Args{f.Name, f.Name, before}, &last)
	if err != nil || last == 0 {
		return err
	}
	return s.Transact(ctx, sqldb.ForPruning, func(tx *sqldb.Tx) error {
		if err := control.LockLedger(ctx, tx, f.Name); err != nil {
			return err
		}
		if err := f.CheckVersion(ctx, tx.Runner); err != nil {
			return err
		}
		if behind, err := archiving.IsBehind(ctx, f, tx.Runner); err != nil || behind {
			return err
		}
		const forgotten = " FROM ctrl_bucket WHERE feed = ? AND bucket_id <= ?"
		if replayed, err := sqldb.Column[int64](ctx, tx.Bulk(), "SELECT bucket_id"+forgotten+" AND NOT "+bucketlog.IsDropped, f.Name, last); err != nil || len(replayed) > 0 {
			return err
		}
		for _, d := range kinds.Bind(f) {
			if err := d.Target.Prune(ctx, tx, last); err != nil {
				return err
			}
		}
		if err := bucketlog.KeepFreshness(ctx, s, tx, f.Name, last); err != nil {
			return err
		}
		err := tx.Exec(ctx, "UPDATE ctrl_feed SET pruned_bucket_id = ?, pruned_message_count = pruned_message_count + (SELECT COALESCE(SUM(message_count), 0)"+
			forgotten+") WHERE feed = ? AND pruned_bucket_id < ?", last, f.Name, last, f.Name, last)
		if err != nil {
			return err
		}
		for _, table := range []string{"ctrl_bucket_deliverer", load.SpanTable.Name, reject.TransferTable.Name} {
			if err := tx.Bulk().Exec(ctx, "DELETE FROM "+table+" WHERE bucket_id IN (SELECT bucket_id"+forgotten+")", f.Name, last); err != nil {
				return err
			}
		}
		return tx.Bulk().Exec(ctx, "DELETE"+forgotten, f.Name, last)
	})
}
