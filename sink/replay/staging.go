package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load"
)

var errNoPartition = errors.New("the bucket has no partition to be staged in")

const reserveAgain = "INSERT INTO ctrl_bucket (bucket_id, feed, status, started_at) VALUES (?, ?, 'loading', ?)"

// findPlace returns an archived bucket's row of the log, which it reserves if there is none.
// Where partitions are made ahead it fails with errNoPartition instead, as it does for a bucket that has lost its own.
func findPlace(ctx context.Context, f *control.Feed, tx *sqldb.Tx, original bucketlog.Bucket) (bucketlog.Bucket, error) {
	madeAhead := tx.Dialect.Detacher != nil
	rows, err := bucketlog.Read(ctx, tx.Runner, "bucket_id = ?", original.ID)
	if err != nil {
		return bucketlog.Bucket{}, err
	}
	if len(rows) == 0 {
		forgotten, err := f.PrunedTo(ctx, tx.Runner)
		switch {
		case err != nil:
			return bucketlog.Bucket{}, err
		case original.ID <= forgotten:
			return bucketlog.Bucket{}, sqldb.Refusal("it is older than the bucket log (BUCKETGATE_LOG_RETAIN), so its rows can no longer be told from others")
		case madeAhead:
			return bucketlog.Bucket{}, errNoPartition
		}
		return bucketlog.Bucket{ID: original.ID, Status: bucketlog.Loading}, tx.Exec(ctx, reserveAgain, original.ID, f.Name, original.StartedAt)
	}
	switch b := rows[0]; {
	case b.Status == bucketlog.Abandoned || b.Status == bucketlog.Detached:
		return b, errNoPartition
	case b.Feed != f.Name || !b.StartedAt.Equal(original.StartedAt):
		return bucketlog.Bucket{}, sqldb.Refusal("this warehouse has given its id to another bucket, while it ran without this archive; rebuild in an empty database")
	case madeAhead && (b.Status == bucketlog.Deleted || b.Status == bucketlog.Retracted):
		return b, errNoPartition
	default:
		return b, nil
	}
}

// reopen gives a bucket an empty partition, once its old one is gone. The bucket is then loading, so that a cleaner
// takes the partition back if the replay does not come.
func reopen(ctx context.Context, f *control.Feed, original bucketlog.Bucket) error {
	s, id := f.Store, original.ID
	var leaving []bucketlog.Bucket
	err := s.Transact(ctx, sqldb.ForLedgerLock, func(tx *sqldb.Tx) (err error) {
		if err := tx.Lock(ctx, control.DDLLock); err != nil {
			return err
		}
		rows, err := bucketlog.Read(ctx, tx.Runner, "bucket_id = ?", id)
		switch {
		case err != nil:
			return err
		case len(rows) == 0:
			err = tx.Exec(ctx, reserveAgain, id, f.Name, original.StartedAt)
		case rows[0].Status == bucketlog.Deleted || rows[0].Status == bucketlog.Retracted:
			err = tx.Exec(ctx, "UPDATE ctrl_bucket SET status = 'loading' WHERE bucket_id = ?", id)
		default:
			leaving = rows
			return nil
		}
		if err != nil {
			return err
		}
		return tx.ExecAll(ctx, s.Dialect.Detacher.AddPartition(f.Staging.Name, id))
	})
	if err != nil || len(leaving) == 0 {
		return err
	}
	if b := leaving[0]; b.Problem != "" || b.Feed != f.Name {
		return sqldb.Refusal(fmt.Sprintf("its id has a partition that must be dropped first; run `bucketgate clean %s`", b.Feed))
	}
	if err := clean.DropNow(ctx, f, id); err != nil {
		return err
	}
	return sqldb.Sleep(ctx, sqldb.DetachPause)
}

// rewriteStaging fills a fresh partition as a load does. One that is still there is emptied and filled, since dropping it
// would wait for every query on staging.
func (w *replayWriter) rewriteStaging(ctx context.Context, tx *sqldb.Tx) error {
	started, d, staging, id := time.Now(), tx.Dialect, w.Feed.Staging.Name, w.Load.ID
	defer func() { w.Load.Took = time.Since(started) }()
	w.Load.Summary = w.Bucket.Summary()
	if status := w.was.Status; status != bucketlog.Loaded && status != bucketlog.Delivering && status != bucketlog.Delivered {
		if err := tx.Exec(ctx, "UPDATE ctrl_bucket SET status = 'loading' WHERE bucket_id = ?", id); err != nil {
			return err
		}
		if err := tx.Exec(ctx, "DELETE FROM "+load.SpanTable.Name+" WHERE bucket_id = ?", id); err != nil {
			return err
		}
		if err := w.WriteStaging(ctx, tx); err != nil {
			return err
		}
		return tx.ExecAll(ctx, d.Staging.Attach(staging, id))
	}
	if err := w.Feed.CheckPartition(ctx, tx.Runner, w.was); err != nil {
		if foreign, counted := errors.AsType[*control.PartitionError](err); !counted || foreign.Found > w.was.Rows {
			return err // rows that are missing come back, but somebody else's would be lost
		}
	}
	table := d.Staging.Tables(staging, []int64{id})[0]
	if err := tx.Bulk().Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s = %d", d.Table(table), d.Quote(dialect.BucketColumn), id)); err != nil {
		return err
	}
	loadCtx, cancel := context.WithTimeout(ctx, sqldb.BulkTimeout)
	defer cancel()
	if err := tx.InsertLoad(loadCtx, table, w.StagedRows()); err != nil {
		return err
	}
	return w.StoreRejects(ctx, tx)
}
