package clean

import (
	"context"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// cleanInSteps detaches the partitions of the buckets that are due, and drops those that have become tables.
// Each step commits with the bucket's status, so that the next pass goes on from wherever a crash left it.
func cleanInSteps(ctx context.Context, f *control.Feed, detacher dialect.Detacher, due []bucketlog.Bucket, done *Result) error {
	s := f.Store
	abandoned, err := toClean(ctx, f, "status = 'abandoned'")
	if err != nil {
		return err
	}
	if due = append(due, abandoned...); len(due) > 0 {
		partitions, err := sqldb.PartitionNames(ctx, s.Read, f.Staging.Name)
		if err != nil {
			return fmt.Errorf("list the partitions of %s: %w", f.Staging.Name, err)
		}
		err = cleanEach(ctx, f, due, done, func(b bucketlog.Bucket) error {
			return detach(ctx, f, detacher, b, slices.Contains(partitions, dialect.PartitionName(f.Staging.Name, b.ID)))
		})
		if err != nil {
			return err
		}
	}
	detached, err := toClean(ctx, f, "status = 'detached'")
	if err != nil {
		return err
	}
	return cleanEach(ctx, f, detached, done, func(b bucketlog.Bucket) error { return dropDetached(ctx, f, detacher, b, done) })
}

// detach does without a partition that somebody has removed, if it is not missed: the bucket had no rows.
func detach(ctx context.Context, f *control.Feed, detacher dialect.Detacher, b bucketlog.Bucket, exists bool) error {
	return f.Store.Transact(ctx, sqldb.ForBackground, func(tx *sqldb.Tx) error {
		if err := tx.Lock(ctx, control.DDLLock); err != nil {
			return err
		}
		claimed, err := tx.Change(ctx, "UPDATE ctrl_bucket SET status = 'detached', problem = NULL WHERE bucket_id = ? AND status = ?", b.ID, string(b.Status))
		if err != nil || claimed == 0 {
			return err
		}
		if err := f.CheckPartition(ctx, tx.Runner, b); err != nil || !exists {
			return err
		}
		return tx.ExecAll(ctx, detacher.Detach(f.Staging.Name, b.ID))
	})
}

func dropDetached(ctx context.Context, f *control.Feed, detacher dialect.Detacher, b bucketlog.Bucket, done *Result) error {
	s := f.Store
	state, err := sqldb.Ask(ctx, s.Read, detacher.Detachment, b.ID)
	if err != nil {
		return err
	}
	if state == dialect.Detaching {
		done.More = true
		return nil
	}
	var claimed int64
	abandoned := b.EndedAt.IsZero()
	err = s.Transact(ctx, sqldb.ForBackground, func(tx *sqldb.Tx) (err error) {
		if err := tx.Lock(ctx, control.DDLLock); err != nil {
			return err
		}
		if abandoned { // it has no place in the log
			claimed, err = tx.Change(ctx, "DELETE FROM ctrl_bucket WHERE bucket_id = ? AND status = 'detached'", b.ID)
		} else {
			claimed, err = bucketlog.MarkDeleted(ctx, tx, b, s.Now())
		}
		if err != nil || claimed == 0 || state == dialect.NoTable {
			return err
		}
		// Nothing kept other writers out between the first count and the detach.
		table := dialect.DetachedName(b.ID)
		if err := control.CheckRows(ctx, tx.Runner, b, table, s.Dialect.Table(table)); err != nil {
			return err
		}
		return tx.ExecAll(ctx, s.Dialect.Staging.Drop(f.Staging.Name, b.ID))
	})
	if err == nil && claimed == 1 && !abandoned {
		done.Dropped = append(done.Dropped, b.ID)
	}
	return err
}
