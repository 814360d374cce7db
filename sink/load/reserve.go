package load

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// errSetBack ends every loader's session, since the next begins by setting the archive's ids aside.
var errSetBack = errors.New("the database gives out a bucket's id again, so it has been set back; this gateway gives its messages back")

// Reserve gives a closed bucket its id. Calling it in fill order keeps the ids in that order.
func (l *Ledger) Reserve(ctx context.Context, load *Pending) (err error) {
	if load.Bucket.Tally().Messages == 0 {
		return nil
	}
	if l.setBacks != l.Feed.Store.SetBacks.Load() {
		return errSetBack
	}
	if detacher := l.Feed.Store.Dialect.Detacher; detacher != nil {
		load.ID, err = reserveCreated(ctx, l.Feed, detacher)
	} else {
		load.ID, err = reserveNew(ctx, l.Feed)
	}
	if err != nil {
		return fmt.Errorf("reserve a bucket: %w", err)
	}
	return nil
}

func reserveNew(ctx context.Context, f *control.Feed) (id int64, err error) {
	s := f.Store
	known := s.LastID.Load()
	err = s.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) (err error) {
		if id, err = tx.Take(ctx, control.BucketCounter, 1); err != nil {
			return err
		}
		if id <= known {
			s.SetBacks.Add(1)
			s.LastID.Store(0)
			return errSetBack
		}
		return tx.Exec(ctx, "INSERT INTO ctrl_bucket (bucket_id, feed, status, started_at) VALUES (?, ?, 'loading', ?)", id, f.Name, s.Now())
	})
	if err == nil {
		s.LastID.Store(id)
	}
	return id, err
}

// reserveCreated claims the lowest empty partition, and makes more when there is none.
func reserveCreated(ctx context.Context, f *control.Feed, detacher dialect.Detacher) (id int64, err error) {
	for {
		err = f.Store.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) (err error) {
			// Without the lock, the loser of a race for an id would wait for the winner's whole load.
			if err := tx.Lock(ctx, control.BucketCounter); err != nil {
				return err
			}
			if id, err = lowestCreated(ctx, f, tx); err != nil || id == 0 {
				return err
			}
			return tx.Exec(ctx, "UPDATE ctrl_bucket SET status = 'loading', started_at = ? WHERE bucket_id = ?", f.Store.Now(), id)
		})
		if err != nil || id != 0 {
			return id, err
		}
		if err := f.Store.Transact(ctx, sqldb.ForStagingDDL, func(tx *sqldb.Tx) error { return createPartitions(ctx, f, tx, detacher) }); err != nil {
			return 0, fmt.Errorf("add partitions to %s: %w", f.Staging.Name, err)
		}
	}
}

// lowestCreated returns zero if there is none.
func lowestCreated(ctx context.Context, f *control.Feed, tx *sqldb.Tx) (id int64, err error) {
	err = tx.One(ctx, "SELECT MIN(bucket_id) FROM ctrl_bucket WHERE feed = ? AND status = 'created'", sqldb.Args{f.Name}, &id)
	return id, err
}

// createPartitions makes many at once, because the first waits for the loads under way and holds up the next ones.
func createPartitions(ctx context.Context, f *control.Feed, tx *sqldb.Tx, detacher dialect.Detacher) error {
	if err := tx.Lock(ctx, control.DDLLock); err != nil {
		return err
	}
	if id, err := lowestCreated(ctx, f, tx); err != nil || id != 0 { // another gateway was first
		return err
	}
	first, err := tx.Take(ctx, control.BucketCounter, dialect.PartitionsAhead)
	if err != nil {
		return err
	}
	var rows []sqldb.Args
	for id := first; id < first+dialect.PartitionsAhead; id++ {
		if err := tx.ExecAll(ctx, detacher.AddPartition(f.Staging.Name, id)); err != nil {
			return err
		}
		rows = append(rows, sqldb.Args{id, f.Name, string(bucketlog.Created)})
	}
	return tx.Insert(ctx, "ctrl_bucket", []string{"bucket_id", "feed", "status"}, slices.Values(rows))
}
