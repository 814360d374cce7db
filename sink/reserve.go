package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// errSetBack ends every loader's session, since the next begins by setting the archive's ids aside.
var errSetBack = errors.New("the database gives out a bucket's id again, so it has been set back; this gateway gives its messages back")

// Reserve gives a closed bucket its id. Calling it in fill order keeps the ids in that order.
func (l *Ledger) Reserve(ctx context.Context, load *Load) (err error) {
	if load.Bucket.Tally().Messages == 0 {
		return nil
	}
	if l.setBacks != l.feed.store.setBacks.Load() {
		return errSetBack
	}
	if detacher := l.feed.store.dialect.Detacher(); detacher != nil {
		load.ID, err = l.feed.reserveCreated(ctx, detacher)
	} else {
		load.ID, err = l.feed.reserveNew(ctx)
	}
	if err != nil {
		return fmt.Errorf("reserve a bucket: %w", err)
	}
	return nil
}

func (f *Feed) reserveNew(ctx context.Context) (id int64, err error) {
	s := f.store
	known := s.lastID.Load()
	err = s.transact(ctx, patient, func(tx *transaction) (err error) {
		if id, err = tx.take(ctx, bucketCounter, 1); err != nil {
			return err
		}
		if id <= known {
			s.setBacks.Add(1)
			s.lastID.Store(0)
			return errSetBack
		}
		return tx.exec(ctx, "INSERT INTO ctrl_bucket (bucket_id, feed, status, started_at) VALUES (?, ?, 'loading', ?)", id, f.Name, s.Now())
	})
	if err == nil {
		s.lastID.Store(id)
	}
	return id, err
}

// LastBucketID returns the highest id that any feed's bucket has been given.
func (s *Store) LastBucketID(ctx context.Context) (id int64, err error) {
	err = s.read.one(ctx, "SELECT n FROM ctrl_counter WHERE name = ?", args{bucketCounter}, &id)
	return id, err
}

// reserveCreated claims the lowest empty partition, and makes more when there is none.
func (f *Feed) reserveCreated(ctx context.Context, detacher dialect.Detacher) (id int64, err error) {
	for {
		err = f.store.transact(ctx, patient, func(tx *transaction) (err error) {
			// Without the lock, the loser of a race for an id would wait for the winner's whole load.
			if err := tx.lock(ctx, bucketCounter); err != nil {
				return err
			}
			if id, err = f.lowestCreated(ctx, tx); err != nil || id == 0 {
				return err
			}
			return tx.exec(ctx, "UPDATE ctrl_bucket SET status = 'loading', started_at = ? WHERE bucket_id = ?", f.store.Now(), id)
		})
		if err != nil || id != 0 {
			return id, err
		}
		if err := f.store.transact(ctx, dogged.as(shortWork), func(tx *transaction) error { return f.createPartitions(ctx, tx, detacher) }); err != nil {
			return 0, fmt.Errorf("add partitions to %s: %w", f.staging.Name, err)
		}
	}
}

// lowestCreated returns zero if there is none.
func (f *Feed) lowestCreated(ctx context.Context, tx *transaction) (id int64, err error) {
	err = tx.one(ctx, "SELECT MIN(bucket_id) FROM ctrl_bucket WHERE feed = ? AND status = 'created'", args{f.Name}, &id)
	return id, err
}

// createPartitions makes many at once, because the first waits for the loads under way and holds up the next ones.
func (f *Feed) createPartitions(ctx context.Context, tx *transaction, detacher dialect.Detacher) error {
	if err := tx.lock(ctx, ddlLock); err != nil {
		return err
	}
	if id, err := f.lowestCreated(ctx, tx); err != nil || id != 0 { // another gateway was first
		return err
	}
	first, err := tx.take(ctx, bucketCounter, dialect.PartitionsAhead)
	if err != nil {
		return err
	}
	var rows []args
	for id := first; id < first+dialect.PartitionsAhead; id++ {
		if err := tx.execAll(ctx, detacher.AddPartition(f.staging.Name, id)); err != nil {
			return err
		}
		rows = append(rows, args{id, f.Name, string(Created)})
	}
	return tx.insert(ctx, "ctrl_bucket", []string{"bucket_id", "feed", "status"}, slices.Values(rows))
}

// abandon gives up an id that is reserved still. If it has a partition already, that is left to the cleaner.
func (tx *transaction) abandon(ctx context.Context, id int64) error {
	const reserved = " WHERE bucket_id = ? AND status = 'loading'"
	if tx.dialect.Detacher() != nil {
		return tx.exec(ctx, "UPDATE ctrl_bucket SET status = 'abandoned'"+reserved, id)
	}
	return tx.exec(ctx, "DELETE FROM ctrl_bucket"+reserved, id)
}
