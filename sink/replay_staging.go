package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var errNoPartition = errors.New("the bucket has no partition to be staged in")

const reserveAgain = "INSERT INTO ctrl_bucket (bucket_id, feed, status, started_at) VALUES (?, ?, 'loading', ?)"

// findPlace returns an archived bucket's row of the log, which it reserves if there is none.
// Where partitions are made ahead it fails with errNoPartition instead, as it does for a bucket that has lost its own.
func (f *Feed) findPlace(ctx context.Context, tx *transaction, original Bucket) (Bucket, error) {
	madeAhead := tx.dialect.Detacher() != nil
	rows, err := readBuckets(ctx, tx.sqlRunner, "bucket_id = ?", original.ID)
	if err != nil {
		return Bucket{}, err
	}
	if len(rows) == 0 {
		forgotten, err := f.forgotten(ctx, tx.sqlRunner)
		switch {
		case err != nil:
			return Bucket{}, err
		case original.ID <= forgotten:
			return Bucket{}, refusal("it is older than the bucket log (BUCKETGATE_LOG_RETAIN), so its rows can no longer be told from others")
		case madeAhead:
			return Bucket{}, errNoPartition
		}
		return Bucket{ID: original.ID, Status: Loading}, tx.exec(ctx, reserveAgain, original.ID, f.Name, original.StartedAt)
	}
	switch b := rows[0]; {
	case b.Status == Abandoned || b.Status == Detached:
		return b, errNoPartition
	case b.Feed != f.Name || !b.StartedAt.Equal(original.StartedAt):
		return Bucket{}, refusal("this warehouse has given its id to another bucket, while it ran without this archive; rebuild in an empty database")
	case madeAhead && (b.Status == Deleted || b.Status == Retracted):
		return b, errNoPartition
	default:
		return b, nil
	}
}

// reopen gives a bucket an empty partition, once its old one is gone. The bucket is then loading, so that a cleaner
// takes the partition back if the replay does not come.
func (f *Feed) reopen(ctx context.Context, original Bucket) error {
	s, id := f.store, original.ID
	var leaving []Bucket
	err := s.transact(ctx, dogged, func(tx *transaction) (err error) {
		if err := tx.lock(ctx, ddlLock); err != nil {
			return err
		}
		rows, err := readBuckets(ctx, tx.sqlRunner, "bucket_id = ?", id)
		switch {
		case err != nil:
			return err
		case len(rows) == 0:
			err = tx.exec(ctx, reserveAgain, id, f.Name, original.StartedAt)
		case rows[0].Status == Deleted || rows[0].Status == Retracted:
			err = tx.exec(ctx, "UPDATE ctrl_bucket SET status = 'loading' WHERE bucket_id = ?", id)
		default:
			leaving = rows
			return nil
		}
		if err != nil {
			return err
		}
		return tx.execAll(ctx, s.dialect.Detacher().AddPartition(f.staging.Name, id))
	})
	if err != nil || len(leaving) == 0 {
		return err
	}
	if b := leaving[0]; b.Problem != "" || b.Feed != f.Name {
		return refusal(fmt.Sprintf("its id has a partition that must be dropped first; run `bucketgate clean %s`", b.Feed))
	}
	if err := f.dropNow(ctx, id); err != nil {
		return err
	}
	return sleep(ctx, detachPause)
}

// rewriteStaging fills a fresh partition as a load does. One that is still there is emptied and filled, since dropping it
// would wait for every query on staging.
func (w *replayWriter) rewriteStaging(ctx context.Context, tx *transaction) error {
	started, d, staging, id := time.Now(), tx.dialect, w.feed.staging.Name, w.load.ID
	defer func() { w.load.Took = time.Since(started) }()
	w.load.Summary = w.bucket.Summary()
	if status := w.was.Status; status != Loaded && status != Delivering && status != Delivered {
		if err := tx.exec(ctx, "UPDATE ctrl_bucket SET status = 'loading' WHERE bucket_id = ?", id); err != nil {
			return err
		}
		if err := tx.exec(ctx, "DELETE FROM "+spanTable.Name+" WHERE bucket_id = ?", id); err != nil {
			return err
		}
		if err := w.writeStaging(ctx, tx); err != nil {
			return err
		}
		return tx.execAll(ctx, d.Attach(staging, id))
	}
	if err := w.feed.checkPartition(ctx, tx.sqlRunner, w.was); err != nil {
		if foreign, counted := errors.AsType[*partitionError](err); !counted || foreign.found > w.was.Rows {
			return err // rows that are missing come back, but somebody else's would be lost
		}
	}
	table := d.StagingTables(staging, []int64{id})[0]
	if err := tx.bulk().exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s = %d", d.Table(table), d.Quote(dialect.BucketColumn), id)); err != nil {
		return err
	}
	loadCtx, cancel := context.WithTimeout(ctx, bulkTimeout)
	defer cancel()
	if err := dialect.InsertLoad(loadCtx, tx.raw.Tx, d, table, w.stagedRows()); err != nil {
		return classify(d, err)
	}
	return w.storeRejects(ctx, tx)
}
