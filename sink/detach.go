package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// detachPause is the time between looks at a partition that the database is detaching.
const detachPause = 100 * time.Millisecond

// cleanInSteps detaches the partitions of the buckets that are due, and drops those that have become tables.
// Each step commits with the bucket's status, so that the next pass goes on from wherever a crash left it.
func (f *Feed) cleanInSteps(ctx context.Context, detacher dialect.Detacher, due []Bucket, done *Cleaning) error {
	s := f.store
	abandoned, err := f.toClean(ctx, "status = 'abandoned'")
	if err != nil {
		return err
	}
	if due = append(due, abandoned...); len(due) > 0 {
		partitions, err := partitionNames(ctx, s.read, f.staging.Name)
		if err != nil {
			return fmt.Errorf("list the partitions of %s: %w", f.staging.Name, err)
		}
		err = f.cleanEach(ctx, due, done, func(b Bucket) error {
			return f.detach(ctx, detacher, b, slices.Contains(partitions, dialect.PartitionName(f.staging.Name, b.ID)))
		})
		if err != nil {
			return err
		}
	}
	detached, err := f.toClean(ctx, "status = 'detached'")
	if err != nil {
		return err
	}
	return f.cleanEach(ctx, detached, done, func(b Bucket) error { return f.dropDetached(ctx, detacher, b, done) })
}

// detach does without a partition that somebody has removed, if it is not missed: the bucket had no rows.
func (f *Feed) detach(ctx context.Context, detacher dialect.Detacher, b Bucket, exists bool) error {
	return f.store.transact(ctx, hasty, func(tx *transaction) error {
		if err := tx.lock(ctx, ddlLock); err != nil {
			return err
		}
		claimed, err := tx.change(ctx, "UPDATE ctrl_bucket SET status = 'detached', problem = NULL WHERE bucket_id = ? AND status = ?", b.ID, string(b.Status))
		if err != nil || claimed == 0 {
			return err
		}
		if err := f.checkPartition(ctx, tx.sqlRunner, b); err != nil || !exists {
			return err
		}
		return tx.execAll(ctx, detacher.Detach(f.staging.Name, b.ID))
	})
}

func (f *Feed) dropDetached(ctx context.Context, detacher dialect.Detacher, b Bucket, done *Cleaning) error {
	s := f.store
	state, err := ask(ctx, s.read, detacher.Detachment, b.ID)
	if err != nil {
		return err
	}
	if state == dialect.Detaching {
		done.More = true
		return nil
	}
	var claimed int64
	abandoned := b.EndedAt.IsZero()
	err = s.transact(ctx, hasty, func(tx *transaction) (err error) {
		if err := tx.lock(ctx, ddlLock); err != nil {
			return err
		}
		if abandoned { // it has no place in the log
			claimed, err = tx.change(ctx, "DELETE FROM ctrl_bucket WHERE bucket_id = ? AND status = 'detached'", b.ID)
		} else {
			claimed, err = tx.markDeleted(ctx, b, s.Now())
		}
		if err != nil || claimed == 0 || state == dialect.NoTable {
			return err
		}
		// Nothing kept other writers out between the first count and the detach.
		table := dialect.DetachedName(b.ID)
		if err := checkRows(ctx, tx.sqlRunner, b, table, s.dialect.Table(table)); err != nil {
			return err
		}
		return tx.execAll(ctx, s.dialect.Drop(f.staging.Name, b.ID))
	})
	if err == nil && claimed == 1 && !abandoned {
		done.Dropped = append(done.Dropped, b.ID)
	}
	return err
}
