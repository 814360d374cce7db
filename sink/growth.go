package sink

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

const (
	// recentInserts is how many deliveries the median is taken of.
	recentInserts = 9
	// A split that has stopped the deliveries tries so often to get in between the queries. Then it lets them go on for a while.
	exchangeTries = 3
	exchangePause = 250 * time.Millisecond
	// turnPause is well below the time after which an idle transaction counts as that of a frozen gateway.
	turnPause = 3 * time.Second
)

// insertTimeTable holds the recent deliveries of the facts that may grow, so that all gateways judge by the same.
var insertTimeTable = dialect.Table{Name: "ctrl_insert_time", PrimaryKey: []string{"table_name", "insert_no"}, Columns: slices.Concat(
	required(nameType, "table_name"), required(numberType, "insert_no, microseconds"),
)}

// insertTimed takes the locks first, so that waiting for them is no part of the time.
func (s *factStorage) insertTimed(ctx context.Context, tx *transaction, statement string) error {
	if err := tx.execAll(ctx, tx.dialect.Splitter().LockForInsert(s.table.Name)); err != nil {
		return err
	}
	started := time.Now()
	if err := tx.bulk().exec(ctx, statement); err != nil {
		return err
	}
	took := time.Since(started)
	var number int64
	if err := tx.one(ctx, "SELECT MAX(insert_no) + 1 FROM ctrl_insert_time WHERE table_name = ?", args{s.table.Name}, &number); err != nil {
		return err
	}
	if err := tx.exec(ctx, "DELETE FROM ctrl_insert_time WHERE table_name = ? AND insert_no <= ?", s.table.Name, number-recentInserts); err != nil {
		return err
	}
	return tx.exec(ctx, "INSERT INTO ctrl_insert_time (table_name, insert_no, microseconds) VALUES (?, ?, ?)", s.table.Name, number, took.Microseconds())
}

// grow doubles a fact's hash partitions if that is due, by splitting one after another. The catalog is the only record
// of how far it has got: partitions of two sizes mean that a doubling is under way.
func (s *factStorage) grow(ctx context.Context, feed *Feed, wait time.Duration, done *Upkeep) error {
	for {
		p, due, err := s.nextSplit(ctx, feed.store.read)
		if err != nil || !due {
			return err
		}
		err = feed.store.transact(ctx, once, func(tx *transaction) error {
			sp := split{Splitter: tx.dialect.Splitter(), tx: tx, partition: p}
			if err := tx.execAll(ctx, sp.LockSplits(p.Table)); err != nil {
				return err
			}
			if err := feed.checkVersion(ctx, tx.sqlRunner); err != nil {
				return err
			}
			if still, due, err := s.nextSplit(ctx, tx.sqlRunner); err != nil || !due || still != p {
				return cmp.Or(err, errMovedOn)
			}
			return sp.run(ctx, wait)
		})
		if err := done.note(&done.Split, "split", p.Name(), err); err != nil {
			return err
		}
		if err != nil {
			return nil //nolint:nilerr // noted, and left for the next pass
		}
	}
}

func (s *factStorage) nextSplit(ctx context.Context, r sqlRunner) (next dialect.HashPartition, due bool, err error) {
	names, err := partitionNames(ctx, r, s.table.Name)
	var partitions []dialect.HashPartition
	for _, name := range names {
		if p, ours := s.table.ByHash.PartitionOf(s.table.Name, name); ours {
			partitions = append(partitions, p)
		}
	}
	if err != nil || len(partitions) == 0 {
		return next, false, err
	}
	slices.SortFunc(partitions, func(a, b dialect.HashPartition) int { return cmp.Or(a.Modulus-b.Modulus, a.Remainder-b.Remainder) })
	next = partitions[0]
	if doubled := 2 * next.Modulus; doubled <= max(s.Hash.Count, partitions[len(partitions)-1].Modulus) {
		return next, true, nil
	} else if s.Hash.GrowAbove == 0 || doubled > s.Hash.Max {
		return next, false, nil
	}
	times, err := column[int64](ctx, r, "SELECT microseconds FROM ctrl_insert_time WHERE table_name = ? ORDER BY 1", s.table.Name)
	return next, len(times) >= recentInserts && times[len(times)/2] > s.Hash.GrowAbove.Microseconds(), err
}

// split replaces a partition by its halves. It copies the rows while deliveries go on, stops those to copy what has
// changed since, and holds queries up only for the exchange. It is one transaction, so a crash leaves nothing behind.
type split struct {
	dialect.Splitter
	tx        *transaction
	partition dialect.HashPartition
}

// copied is how far the halves have got.
type copied struct {
	buckets map[int64]bucketPrint // of the partition, taken before its rows were read
	last    int64                 // the halves have no later bucket
	rows    int64
}

// bucketPrint is another once any of a bucket's rows has been added, changed or removed, by us or by anybody.
type bucketPrint struct{ rows, versions int64 }

func (sp split) run(ctx context.Context, wait time.Duration) (err error) {
	if err := sp.tx.execAll(ctx, sp.CreateHalves(sp.partition)); err != nil {
		return err
	}
	so, err := sp.catchUp(ctx, copied{last: math.MinInt64})
	for deadline := time.Now().Add(wait); err == nil; {
		if so, err = sp.catchUp(ctx, so); err != nil {
			return err
		}
		err = sp.attempt(ctx, func() error { return sp.finish(ctx, so) })
		if !hasFault(err, dialect.Busy) || time.Now().After(deadline) {
			return err
		}
		err = sleep(ctx, turnPause)
	}
	return err
}

// catchUp copies again from the first bucket that has changed.
func (sp split) catchUp(ctx context.Context, so copied) (copied, error) {
	r, d := sp.tx.bulk(), sp.tx.dialect
	now := copied{buckets: map[int64]bucketPrint{}, last: so.last, rows: so.rows}
	first := int64(math.MaxInt64)
	var bucket int64
	var found bucketPrint
	err := r.each(ctx, fmt.Sprintf("SELECT bucket_id, COUNT(*), SUM(%s) FROM %s GROUP BY bucket_id", sp.RowVersion(), d.Table(sp.partition.Name())),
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
		var removed int64
		if first <= so.last {
			if removed, err = r.change(ctx, fmt.Sprintf("DELETE FROM %s WHERE bucket_id >= %d", d.Table(half.Name()), first)); err != nil {
				return now, err
			}
		}
		added, err := r.change(ctx, fmt.Sprintf("INSERT INTO %s SELECT * FROM %s WHERE bucket_id BETWEEN %d AND %d AND %s",
			d.Table(half.Name()), d.Table(sp.partition.Name()), first, now.last, sp.Belongs(half)))
		if err != nil {
			return now, err
		}
		now.rows += added - removed
	}
	return now, nil
}

func (sp split) finish(ctx context.Context, so copied) error {
	tx, table := sp.tx, sp.partition.Table
	// With the deliverer's lock, no delivery can hold the fact while it waits for the partition.
	if err := tx.exec(ctx, "UPDATE ctrl_deliverer SET row_count = row_count WHERE name = ?", table); err != nil {
		return err
	}
	if err := tx.execAll(ctx, sp.LockWriters(sp.partition)); err != nil {
		return err
	}
	so, err := sp.catchUp(ctx, so)
	if err != nil {
		return err
	}
	for _, bucket := range so.buckets {
		so.rows -= bucket.rows
	}
	if so.rows != 0 { // rows came and went between two looks, and were copied in between
		return errMovedOn
	}
	// The next doubling is judged by deliveries to the new partitions alone.
	if err := tx.exec(ctx, "DELETE FROM ctrl_insert_time WHERE table_name = ?", table); err != nil {
		return err
	}
	for try := 1; ; try++ {
		err := sp.attempt(ctx, func() error { return tx.execAll(ctx, sp.Exchange(sp.partition, brief.lockWait)) })
		if try == exchangeTries || !hasFault(err, dialect.Busy) {
			return err
		}
		if err := sleep(ctx, exchangePause); err != nil {
			return err
		}
	}
}

// attempt undoes a step that finds a lock taken, and lets go of the step's own locks. The transaction goes on.
func (sp split) attempt(ctx context.Context, step func() error) error {
	if err := sp.tx.exec(ctx, "SAVEPOINT attempt"); err != nil {
		return err
	}
	err := step()
	if hasFault(err, dialect.Busy) {
		return cmp.Or(sp.tx.execAll(ctx, []string{"ROLLBACK TO SAVEPOINT attempt", "RELEASE SAVEPOINT attempt"}), err)
	}
	return err
}
