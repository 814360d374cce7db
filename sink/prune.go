package sink

import (
	"context"
	"fmt"
	"time"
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

// Retention says how long control tables keep what is finished.
type Retention struct {
	Log     time.Duration // the rows of deleted buckets
	Digests time.Duration
	// ReadRejects finds the dedupe keys that rejects need. Without it, they need all that came after their window began.
	ReadRejects RejectReader
}

// Prune removes from the control tables what nothing needs any more. Totals, rejects and gaps stay.
func (f *Feed) Prune(ctx context.Context, keep Retention) error {
	s := f.store
	now := s.Now()
	err := f.pruneDigests(ctx, now.Add(-keep.Digests))
	if err == nil {
		err = f.pruneLog(ctx, now.Add(-keep.Log), min(pruneStep, keep.Log))
	}
	if err == nil {
		_, err = s.update(ctx, "DELETE FROM ctrl_gateway WHERE feed = ? AND seen_at < ?", f.Name, now.Add(-gatewayRetention))
	}
	if err == nil {
		err = f.pruneEvents(ctx, now)
	}
	if err == nil {
		err = f.pruneKeys(ctx, now, keep)
	}
	if err != nil {
		return fmt.Errorf("prune the control tables: %w", err)
	}
	return nil
}

func (f *Feed) pruneDigests(ctx context.Context, before time.Time) error {
	var last int64
	err := f.store.read.one(ctx, "SELECT MAX(commit_no) FROM ctrl_receipt WHERE feed = ? AND confirmed_at <= ?", args{f.Name, before}, &last)
	if err != nil || last == 0 {
		return err
	}
	return f.store.transact(ctx, patient.as(longWork), func(tx *transaction) error {
		if err := tx.exec(ctx, "UPDATE ctrl_feed SET pruned_commit_no = ? WHERE feed = ? AND pruned_commit_no < ?", last, f.Name, last); err != nil {
			return err
		}
		return tx.exec(ctx, "DELETE FROM ctrl_receipt WHERE feed = ? AND commit_no <= ? AND confirmed_at <= ?", f.Name, last, before)
	})
}

// pruneLog forgets the oldest buckets, up to the first that is not deleted or was deleted too recently.
func (f *Feed) pruneLog(ctx context.Context, before time.Time, step time.Duration) error {
	s := f.store
	oldest, err := readBuckets(ctx, s.read, "feed = ? AND "+isDropped+" ORDER BY bucket_id "+s.dialect.Limit(1), f.Name)
	if err != nil || len(oldest) == 0 || oldest[0].DeliveredAt.After(before.Add(-step)) {
		return err
	}
	var last int64
	err = s.read.bulk().one(ctx, `SELECT MAX(bucket_id) FROM ctrl_bucket WHERE feed = ? AND bucket_id < (
		SELECT COALESCE(MIN(bucket_id), 9223372036854775807) FROM ctrl_bucket WHERE feed = ? AND (NOT `+isDropped+` OR deleted_at > ?))`,
		args{f.Name, f.Name, before}, &last)
	if err != nil || last == 0 {
		return err
	}
	return s.transact(ctx, patient.as(longWork), func(tx *transaction) error {
		if err := tx.lockLedger(ctx, f.Name); err != nil {
			return err
		}
		if err := f.checkVersion(ctx, tx.sqlRunner); err != nil {
			return err
		}
		if behind, err := f.isBehind(ctx, tx.sqlRunner); err != nil || behind {
			return err
		}
		const forgotten = " FROM ctrl_bucket WHERE feed = ? AND bucket_id <= ?"
		if replayed, err := column[int64](ctx, tx.bulk(), "SELECT bucket_id"+forgotten+" AND NOT "+isDropped, f.Name, last); err != nil || len(replayed) > 0 {
			return err
		}
		for _, d := range f.deliverers {
			if err := d.target.prune(ctx, tx, last); err != nil {
				return err
			}
		}
		if err := f.keepFreshness(ctx, tx, last); err != nil {
			return err
		}
		err := tx.exec(ctx, "UPDATE ctrl_feed SET pruned_bucket_id = ?, pruned_message_count = pruned_message_count + (SELECT COALESCE(SUM(message_count), 0)"+
			forgotten+") WHERE feed = ? AND pruned_bucket_id < ?", last, f.Name, last, f.Name, last)
		if err != nil {
			return err
		}
		for _, table := range []string{"ctrl_bucket_deliverer", spanTable.Name, transferTable.Name} {
			if err := tx.bulk().exec(ctx, "DELETE FROM "+table+" WHERE bucket_id IN (SELECT bucket_id"+forgotten+")", f.Name, last); err != nil {
				return err
			}
		}
		return tx.bulk().exec(ctx, "DELETE"+forgotten, f.Name, last)
	})
}

// Forgotten returns the id up to which the feed's log is pruned.
func (f *Feed) Forgotten(ctx context.Context) (int64, error) { return f.forgotten(ctx, f.store.read) }

func (f *Feed) forgotten(ctx context.Context, r sqlRunner) (id int64, err error) {
	err = r.one(ctx, "SELECT pruned_bucket_id FROM ctrl_feed WHERE feed = ?", args{f.Name}, &id)
	return id, err
}
