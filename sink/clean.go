package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// dropsAtOnce bounds one pass of the cleaner.
const dropsAtOnce = 200

// Cleaning is what one pass of the cleaner did.
type Cleaning struct {
	Dropped []int64 `json:"dropped"`
	// Held says why buckets were kept, for those that were not kept for the same reason before.
	Held []string `json:"held"`
	// Blocked says that somebody's query holds staging, so that the rest must wait.
	Blocked bool `json:"blocked"`
	// More says that the pass ended at its limit.
	More bool `json:"-"`
}

// Clean drops the partitions of buckets delivered at least retain ago, oldest first.
func (f *Feed) Clean(ctx context.Context, retain time.Duration) (Cleaning, error) {
	s := f.store
	done := Cleaning{Dropped: []int64{}, Held: []string{}}
	due, values := "feed = ? AND status = 'delivered'", args{f.Name}
	if retain > 0 {
		due, values = due+" AND delivered_at <= ?", append(values, s.Now().Add(-retain))
	}
	// Held buckets come last, so that any number of them cannot use up the pass.
	buckets, err := readBuckets(ctx, s.read,
		due+" ORDER BY CASE WHEN problem IS NULL THEN 0 ELSE 1 END, bucket_id "+s.dialect.Limit(dropsAtOnce), values...)
	if err != nil {
		return done, fmt.Errorf("list delivered buckets: %w", err)
	}
	for _, b := range buckets {
		dropped, err := f.drop(ctx, b)
		if foreign, held := errors.AsType[*partitionError](err); held {
			if err = nil; b.Problem != note(foreign.Error()) {
				done.Held = append(done.Held, foreign.Error())
				_, err = s.update(ctx, "UPDATE ctrl_bucket SET problem = ? WHERE bucket_id = ?", note(foreign.Error()), b.ID)
			}
		}
		switch {
		case hasFault(err, dialect.Busy):
			done.Blocked = true
			return done, nil
		case err != nil:
			return done, fmt.Errorf("drop bucket %d: %w", b.ID, err)
		case dropped:
			done.Dropped = append(done.Dropped, b.ID)
		}
	}
	done.More = len(done.Dropped) == dropsAtOnce
	return done, nil
}

// drop gives up at once if a lock is not free, since loads queue behind a drop that waits.
func (f *Feed) drop(ctx context.Context, b Bucket) (dropped bool, err error) {
	s := f.store
	err = s.transact(ctx, hasty, func(tx *transaction) error {
		claimed, err := tx.change(ctx, "UPDATE ctrl_bucket SET status = 'deleted', deleted_at = ?, problem = NULL WHERE bucket_id = ? AND status = 'delivered'",
			s.Now(), b.ID)
		if dropped = claimed == 1; err != nil || !dropped {
			return err
		}
		if err := tx.execAll(ctx, s.dialect.Seal(f.stage.Name, b.ID)); err != nil {
			return err
		}
		if err := f.checkPartition(ctx, tx.sqlRunner, b); err != nil {
			return err
		}
		return tx.execAll(ctx, s.dialect.Drop(f.stage.Name, b.ID))
	})
	return dropped && err == nil, err
}

// Sweep takes back the ids that were reserved at least age ago and never loaded, as a crash leaves them.
// A loader that still wants one takes another.
func (f *Feed) Sweep(ctx context.Context, age time.Duration) error {
	s := f.store
	ids, err := column[int64](ctx, s.read, "SELECT bucket_id FROM ctrl_bucket WHERE feed = ? AND status = 'loading' AND started_at <= ?", f.Name, s.Now().Add(-age))
	if err != nil {
		return fmt.Errorf("list abandoned buckets: %w", err)
	}
	for _, id := range ids {
		err := s.transact(ctx, hasty, func(tx *transaction) error {
			return tx.exec(ctx, "DELETE FROM ctrl_bucket WHERE bucket_id = ? AND status = 'loading'", id)
		})
		if err != nil && !hasFault(err, dialect.Busy) { // busy: it is being loaded
			return fmt.Errorf("remove abandoned bucket %d: %w", id, err)
		}
	}
	return nil
}
