package sink

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// recentInserts is how many deliveries the median is taken of.
const recentInserts = 9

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

// grow doubles a fact's hash partitions if that is due, by splitting one after another.
// Partitions of two sizes mean that a doubling is under way.
func (s *factStorage) grow(ctx context.Context, feed *Feed, wait time.Duration, done *Upkeep) error {
	for {
		sp, begun, err := s.readSplit(ctx, feed.store.read)
		if err != nil {
			return err
		}
		if !begun {
			var due bool
			if sp.partition, due, err = s.nextSplit(ctx, feed.store.read); err != nil || !due {
				return err
			}
			err = s.beginSplit(ctx, feed, &sp, wait)
		}
		if err == nil {
			err = s.endSplit(ctx, feed, sp, wait)
		}
		if stop := done.note(&done.Split, "split", sp.partition.Name(), err); stop != nil || err != nil {
			return stop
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
