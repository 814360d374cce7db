package factstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

const (
	// A split that has stopped the deliveries tries so often to get in between the queries. Then it lets them go on for a while.
	exchangeTries = 3
	exchangePause = 250 * time.Millisecond
	// turnPause is well below the time after which an idle transaction counts as that of a frozen gateway.
	turnPause = 3 * time.Second
	// minSnapshotWait lets the short queries end, also for a pass that does not wait for long ones.
	minSnapshotWait = 2 * time.Second
)

var errOlderSnapshot = errors.New("a transaction is older than the copy")

// splitTable has the splits whose halves are filled, and not yet in place.
var splitTable = dialect.Table{Name: "ctrl_split", PrimaryKey: []string{"table_name"}, Columns: slices.Concat(
	layout.Required(layout.Name, "table_name, partition_name"), layout.Required(layout.Number, "feed_version"), layout.Required(layout.Name, "difference"),
)}

// split replaces a hash partition by its halves, in two transactions. The first copies the rows. A snapshot from before
// its commit would find the halves empty, so the second puts them in place only when all those have ended.
// In between, deliveries write to both.
type split struct {
	dialect.Splitter
	partition   dialect.HashPartition
	feedVersion int64
	// difference is between the row versions of the partition and of its halves. A delivery adds the same to both,
	// so it changes only when the halves have missed something.
	difference string
}

// readSplit returns the fact's split, and whether one has begun.
func (s *Storage) readSplit(ctx context.Context, r sqldb.Runner) (sp split, begun bool, err error) {
	sp.Splitter = r.Dialect.Splitter
	var name string
	err = r.One(ctx, "SELECT partition_name, feed_version, difference FROM ctrl_split WHERE table_name = ?", sqldb.Args{s.Table.Name}, &name, &sp.feedVersion, &sp.difference)
	if errors.Is(err, sqldb.ErrNoRow) {
		return sp, false, nil
	}
	sp.partition, begun = s.Table.ByHash.PartitionOf(s.Table.Name, name)
	return sp, begun, err
}

// mirrored makes a delivery's INSERT fill the halves of a split too. It runs under the deliverer's lock.
func (s *Storage) mirrored(ctx context.Context, tx *sqldb.Tx, feed *control.Feed, statement string) (string, error) {
	sp, begun, err := s.readSplit(ctx, tx.Runner)
	if err != nil || !begun || sp.feedVersion != feed.Version {
		return statement, err
	}
	// Somebody may have changed the fact's columns or dropped a half, which must end the split and fail no delivery.
	columns, err := sqldb.ColumnNames(ctx, tx.Runner, s.Table.Name)
	if err != nil {
		return "", err
	}
	for _, half := range sp.partition.Halves() {
		if its, err := sqldb.ColumnNames(ctx, tx.Runner, half.Name()); err != nil || !slices.Equal(its, columns) {
			return statement, err
		}
	}
	return sp.Mirror(sp.partition, statement), nil
}

// beginSplit copies the rows while deliveries go on, and stops those only to copy what has changed since.
func (s *Storage) beginSplit(ctx context.Context, feed *control.Feed, sp *split, wait time.Duration) error {
	sp.feedVersion = feed.Version
	return feed.Store.Transact(ctx, sqldb.ForDelivery, func(tx *sqldb.Tx) error {
		if err := sp.lock(ctx, tx, feed); err != nil {
			return err
		}
		if _, begun, err := s.readSplit(ctx, tx.Runner); err != nil || begun {
			return cmp.Or(err, ErrMovedOn)
		}
		if still, due, err := s.nextSplit(ctx, tx.Runner); err != nil || !due || still != sp.partition {
			return cmp.Or(err, ErrMovedOn)
		}
		if err := tx.ExecAll(ctx, sp.CreateHalves(sp.partition)); err != nil {
			return err
		}
		so, err := sp.catchUp(ctx, tx, copied{last: math.MinInt64})
		if err != nil {
			return err
		}
		return retryWhileBusy(ctx, wait, func() (err error) {
			if so, err = sp.catchUp(ctx, tx, so); err != nil {
				return err
			}
			return tx.Attempt(ctx, func() error { return sp.finishCopy(ctx, tx, so) })
		})
	})
}

func (sp split) lock(ctx context.Context, tx *sqldb.Tx, feed *control.Feed) error {
	if err := tx.ExecAll(ctx, sp.LockSplits(sp.partition.Table)); err != nil {
		return err
	}
	return feed.CheckVersion(ctx, tx.Runner)
}

func (sp split) stopDeliveries(ctx context.Context, tx *sqldb.Tx) error {
	return control.LockDeliverer(ctx, tx, sp.partition.Table)
}

func (sp split) stopWriters(ctx context.Context, tx *sqldb.Tx) error {
	// With the deliverer's lock, no delivery can hold the fact while it waits for the partition.
	if err := sp.stopDeliveries(ctx, tx); err != nil {
		return err
	}
	return tx.ExecAll(ctx, sp.LockWriters(sp.partition))
}

// copied is how far the halves have got.
type copied struct {
	buckets map[int64]bucketPrint // of the partition, taken before its rows were read
	last    int64                 // the halves have no later bucket
}

// bucketPrint is another once any of a bucket's rows has been added, changed or removed, by us or by anybody.
type bucketPrint struct{ rows, versions int64 }

// catchUp copies again from the first bucket that has changed.
func (sp split) catchUp(ctx context.Context, tx *sqldb.Tx, so copied) (copied, error) {
	r, d := tx.Bulk(), tx.Dialect
	now := copied{buckets: map[int64]bucketPrint{}, last: so.last}
	first := int64(math.MaxInt64)
	var bucket int64
	var found bucketPrint
	err := r.Each(ctx, fmt.Sprintf("SELECT bucket_id, COUNT(*), SUM(%s) FROM %s GROUP BY bucket_id", sp.RowVersion(), d.Table(sp.partition.Name())),
		nil, []any{&bucket, &found.rows, &found.versions}, func() error {
			if now.buckets[bucket], now.last = found, max(now.last, bucket); found != so.buckets[bucket] {
				first = min(first, bucket)
			}
			return nil
		})
	for bucket := range so.buckets {
		if _, still := now.buckets[bucket]; !still {
			first = min(first, bucket)
		}
	}
	if err != nil || first > now.last {
		return now, err
	}
	for _, half := range sp.partition.Halves() {
		if first <= so.last {
			if err := r.Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE bucket_id >= %d", d.Table(half.Name()), first)); err != nil {
				return now, err
			}
		}
		err := r.Exec(ctx, fmt.Sprintf("INSERT INTO %s SELECT * FROM %s WHERE bucket_id BETWEEN %d AND %d AND %s",
			d.Table(half.Name()), d.Table(sp.partition.Name()), first, now.last, sp.Belongs(half)))
		if err != nil {
			return now, err
		}
	}
	return now, nil
}

func (sp *split) finishCopy(ctx context.Context, tx *sqldb.Tx, so copied) (err error) {
	if err := sp.stopWriters(ctx, tx); err != nil {
		return err
	}
	if _, err := sp.catchUp(ctx, tx, so); err != nil {
		return err
	}
	// The rows differ if some came and went between two looks, and were copied in between.
	if sp.difference, err = sp.compare(ctx, tx); err != nil {
		return err
	}
	return tx.Exec(ctx, "INSERT INTO ctrl_split (table_name, partition_name, feed_version, difference) VALUES (?, ?, ?, ?)",
		sp.partition.Table, sp.partition.Name(), sp.feedVersion, sp.difference)
}

// compare returns the difference, or fails with errMovedOn if the halves have more or fewer rows than the partition.
func (sp split) compare(ctx context.Context, tx *sqldb.Tx) (difference string, err error) {
	d, halves := tx.Dialect, sp.partition.Halves()
	var rows int64
	err = tx.Bulk().One(ctx, fmt.Sprintf(`SELECT SUM(sign), SUM(sign * version) FROM (SELECT 1 AS sign, %[1]s AS version FROM %[2]s
		UNION ALL SELECT -1, %[1]s FROM %[3]s UNION ALL SELECT -1, %[1]s FROM %[4]s) v`,
		sp.RowVersion(), d.Table(sp.partition.Name()), d.Table(halves[0].Name()), d.Table(halves[1].Name())), nil, &rows, &difference)
	if err == nil && rows != 0 {
		err = ErrMovedOn
	}
	return cmp.Or(difference, "0"), err
}

// endSplit puts the halves in place, or drops them if they are of no use, for a later pass to begin again.
func (s *Storage) endSplit(ctx context.Context, feed *control.Feed, sp split, wait time.Duration) error {
	step := func(work func(context.Context, *sqldb.Tx) error) error {
		return feed.Store.Transact(ctx, sqldb.ForDelivery, func(tx *sqldb.Tx) error {
			if err := sp.lock(ctx, tx, feed); err != nil {
				return err
			}
			ours, err := tx.Change(ctx, "DELETE FROM ctrl_split WHERE table_name = ? AND partition_name = ? AND feed_version = ? AND difference = ?",
				sp.partition.Table, sp.partition.Name(), sp.feedVersion, sp.difference)
			if err != nil || ours == 0 { // another gateway has ended it
				return cmp.Or(err, ErrMovedOn)
			}
			return work(ctx, tx)
		})
	}
	err := ErrMovedOn
	if sp.feedVersion == feed.Version {
		if err := sp.awaitSnapshots(ctx, feed.Store.Read, max(wait, minSnapshotWait)); err != nil {
			return err
		}
		err = retryWhileBusy(ctx, wait, func() error { return step(sp.exchange) })
	}
	if errors.Is(err, ErrMovedOn) || sqldb.HasFault(err, dialect.Permanent) {
		return cmp.Or(step(sp.abandon), err)
	}
	return err
}

// awaitSnapshots waits until each transaction that has a snapshot now has given it up.
func (sp split) awaitSnapshots(ctx context.Context, r sqldb.Runner, wait time.Duration) error {
	older, err := sqldb.Column[string](ctx, r, sp.Snapshots())
	for deadline := time.Now().Add(wait); err == nil && len(older) > 0; {
		if time.Now().After(deadline) {
			return errOlderSnapshot
		}
		if err := sqldb.Sleep(ctx, exchangePause); err != nil {
			return err
		}
		var still []string
		still, err = sqldb.Column[string](ctx, r, sp.Snapshots())
		older = slices.DeleteFunc(older, func(id string) bool { return !slices.Contains(still, id) })
	}
	return err
}

func (sp split) exchange(ctx context.Context, tx *sqldb.Tx) error {
	if err := sp.stopWriters(ctx, tx); err != nil {
		return err
	}
	if difference, err := sp.compare(ctx, tx); err != nil || difference != sp.difference {
		return cmp.Or(err, ErrMovedOn)
	}
	// The next doubling is judged by deliveries to the new partitions alone.
	if err := tx.Exec(ctx, "DELETE FROM ctrl_insert_time WHERE table_name = ?", sp.partition.Table); err != nil {
		return err
	}
	for try := 1; ; try++ {
		err := tx.Attempt(ctx, func() error { return tx.ExecAll(ctx, sp.Exchange(sp.partition, sqldb.ForFactDDL.LockWait)) })
		if try == exchangeTries || !sqldb.HasFault(err, dialect.LockTimeout) {
			return err
		}
		if err := sqldb.Sleep(ctx, exchangePause); err != nil {
			return err
		}
	}
}

func (sp split) abandon(ctx context.Context, tx *sqldb.Tx) error {
	if err := sp.stopDeliveries(ctx, tx); err != nil {
		return err
	}
	return tx.ExecAll(ctx, sp.DropHalves(sp.partition))
}

// retryWhileBusy repeats a step that finds a lock taken, for as long as wait.
func retryWhileBusy(ctx context.Context, wait time.Duration, step func() error) error {
	for deadline := time.Now().Add(wait); ; {
		if err := step(); !sqldb.HasFault(err, dialect.LockTimeout) || time.Now().After(deadline) {
			return err
		}
		if err := sqldb.Sleep(ctx, turnPause); err != nil {
			return err
		}
	}
}
