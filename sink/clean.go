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
	Dropped []int64
	// Kept says why buckets were kept, for those that were not kept for the same reason before.
	Kept []string
	// Blocked says that somebody's query locks staging, so that the rest must wait.
	Blocked bool
	// More says that the pass ended at its limit, or that the database is still detaching partitions.
	// If nothing was dropped, pause before the next pass.
	More bool
}

// Clean drops the partitions of buckets delivered at least retain ago, oldest first.
func (f *Feed) Clean(ctx context.Context, retain time.Duration) (Cleaning, error) {
	done := Cleaning{Dropped: []int64{}, Kept: []string{}}
	where, values := "status = 'delivered'", args{}
	if retain > 0 {
		where, values = where+" AND (delivered_at <= ? OR retracted_at IS NOT NULL)", args{f.store.Now().Add(-retain)}
	}
	due, err := f.toClean(ctx, where, values...)
	if err != nil {
		return done, err
	}
	err = f.dropAll(ctx, due, &done)
	return done, err
}

// dropNow does the cleaner's work on one bucket, if it is finished. One that is locked or has a problem is left to the cleaner.
func (f *Feed) dropNow(ctx context.Context, id int64) error {
	for {
		due, err := f.toClean(ctx, "bucket_id = ? AND status = 'delivered' AND retracted_at IS NOT NULL", id)
		if err != nil {
			return err
		}
		var done Cleaning
		if err := f.dropAll(ctx, due, &done); err != nil || !done.More {
			return err
		}
		if detaching, err := readBuckets(ctx, f.store.read, "bucket_id = ? AND status = 'detached'", id); err != nil || len(detaching) == 0 {
			return err
		}
		if err := sleep(ctx, detachPause); err != nil {
			return err
		}
	}
}

func (f *Feed) dropAll(ctx context.Context, due []Bucket, done *Cleaning) error {
	if detacher := f.store.dialect.Detacher(); detacher != nil {
		return f.cleanInSteps(ctx, detacher, due, done)
	}
	return f.cleanEach(ctx, due, done, func(b Bucket) error { return f.drop(ctx, b, done) })
}

// toClean lists buckets with a problem last, so that any number of them cannot use up the pass.
func (f *Feed) toClean(ctx context.Context, where string, values ...any) ([]Bucket, error) {
	buckets, err := readBuckets(ctx, f.store.read,
		"feed = ? AND "+where+" ORDER BY CASE WHEN problem IS NULL THEN 0 ELSE 1 END, bucket_id "+f.store.dialect.Limit(dropsAtOnce),
		append(args{f.Name}, values...)...)
	if err != nil {
		return nil, fmt.Errorf("list the buckets to drop: %w", err)
	}
	for i, b := range buckets {
		if !b.DeletedAt.IsZero() { // a replay has added its partition again, and never filled it
			buckets[i].Rows = 0
		}
	}
	return buckets, nil
}

// cleanEach takes buckets through a step. It keeps those whose rows are not as loaded or that the database
// refuses to drop, and stops at a lock that is not free.
func (f *Feed) cleanEach(ctx context.Context, buckets []Bucket, done *Cleaning, step func(Bucket) error) error {
	passed := 0
	for _, b := range buckets {
		err := step(b)
		if foreign, found := errors.AsType[*partitionError](err); found {
			err = f.noteProblem(ctx, b, foreign.Error(), done)
		} else if hasFault(err, dialect.Refused) && ctx.Err() == nil {
			err = f.noteProblem(ctx, b, fmt.Sprintf("the partition of bucket %d cannot be dropped: %v", b.ID, err), done)
		} else {
			passed++
		}
		if hasFault(err, dialect.Busy) {
			done.Blocked = true
			return nil
		}
		if err != nil {
			return fmt.Errorf("drop bucket %d: %w", b.ID, err)
		}
	}
	done.More = done.More || passed >= dropsAtOnce
	return nil
}

func (f *Feed) noteProblem(ctx context.Context, b Bucket, reason string, done *Cleaning) error {
	if b.Problem == note(reason) {
		return nil
	}
	done.Kept = append(done.Kept, reason)
	_, err := f.store.update(ctx, "UPDATE ctrl_bucket SET problem = ? WHERE bucket_id = ?", note(reason), b.ID)
	return err
}

// drop gives up at once if a lock is not free, since loads queue behind a drop that waits.
func (f *Feed) drop(ctx context.Context, b Bucket, done *Cleaning) error {
	s := f.store
	var claimed int64
	err := s.transact(ctx, hasty, func(tx *transaction) (err error) {
		if claimed, err = tx.markDeleted(ctx, b, s.Now()); err != nil || claimed == 0 {
			return err
		}
		if err := tx.execAll(ctx, s.dialect.Seal(f.staging.Name, b.ID)); err != nil {
			return err
		}
		if err := f.checkPartition(ctx, tx.sqlRunner, b); err != nil {
			return err
		}
		return tx.execAll(ctx, s.dialect.Drop(f.staging.Name, b.ID))
	})
	if hasFault(err, dialect.Refused) && f.lacksPartition(ctx, b.ID) { // somebody has dropped it by hand
		err = s.transact(ctx, hasty, func(tx *transaction) (err error) {
			claimed, err = tx.markDeleted(ctx, b, s.Now())
			return err
		})
	}
	if err == nil && claimed == 1 {
		done.Dropped = append(done.Dropped, b.ID)
	}
	return err
}

func (f *Feed) lacksPartition(ctx context.Context, bucket int64) bool {
	columns, err := columnNames(ctx, f.store.read, dialect.PartitionName(f.staging.Name, bucket))
	return err == nil && len(columns) == 0
}

// markDeleted changes no row if the bucket has moved on since it was read.
func (tx *transaction) markDeleted(ctx context.Context, b Bucket, now time.Time) (changed int64, err error) {
	return tx.change(ctx, `UPDATE ctrl_bucket SET status = CASE WHEN retracted_at IS NULL THEN 'deleted' ELSE 'retracted' END,
		deleted_at = ?, problem = NULL WHERE bucket_id = ? AND status = ?`, now, b.ID, string(b.Status))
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
		err := s.transact(ctx, hasty, func(tx *transaction) error { return tx.abandon(ctx, id) })
		if err != nil && !hasFault(err, dialect.Busy) { // busy: it is being loaded
			return fmt.Errorf("remove abandoned bucket %d: %w", id, err)
		}
	}
	return nil
}
