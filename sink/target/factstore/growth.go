package factstore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// recentInserts is how many deliveries the median is taken of.
const recentInserts = 9

// insertTimeTable holds the recent deliveries of the facts that may grow, so that all gateways judge by the same.
var insertTimeTable = dialect.Table{Name: "ctrl_insert_time", PrimaryKey: []string{"table_name", "insert_no"}, Columns: slices.Concat(
	layout.Required(layout.Name, "table_name"), layout.Required(layout.Number, "insert_no, microseconds"),
)}

// insertTimed takes the locks first, so that waiting for them is no part of the time.
func (s *Storage) insertTimed(ctx context.Context, tx *sqldb.Tx, statement string) error {
	if err := tx.ExecAll(ctx, tx.Dialect.Splitter.LockForInsert(s.Table.Name)); err != nil {
		return err
	}
	started := time.Now()
	if err := tx.Bulk().Exec(ctx, statement); err != nil {
		return err
	}
	took := time.Since(started)
	var number int64
	if err := tx.One(ctx, "SELECT MAX(insert_no) + 1 FROM ctrl_insert_time WHERE table_name = ?", sqldb.Args{s.Table.Name}, &number); err != nil {
		return err
	}
	if err := tx.Exec(ctx, "DELETE FROM ctrl_insert_time WHERE table_name = ? AND insert_no <= ?", s.Table.Name, number-recentInserts); err != nil {
		return err
	}
	return tx.Exec(ctx, "INSERT INTO ctrl_insert_time (table_name, insert_no, microseconds) VALUES (?, ?, ?)", s.Table.Name, number, took.Microseconds())
}

// grow doubles a fact's hash partitions if that is due, by splitting one after another.
// Partitions of two sizes mean that a doubling is under way.
func (s *Storage) grow(ctx context.Context, feed *control.Feed, wait time.Duration, done *Upkeep) error {
	for {
		sp, begun, err := s.readSplit(ctx, feed.Store.Read)
		if err != nil {
			return err
		}
		if !begun {
			var due bool
			if sp.partition, due, err = s.nextSplit(ctx, feed.Store.Read); err != nil || !due {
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

func (s *Storage) nextSplit(ctx context.Context, r sqldb.Runner) (next dialect.HashPartition, due bool, err error) {
	names, err := sqldb.PartitionNames(ctx, r, s.Table.Name)
	var partitions []dialect.HashPartition
	for _, name := range names {
		if p, ours := s.Table.ByHash.PartitionOf(s.Table.Name, name); ours {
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
	times, err := sqldb.Column[int64](ctx, r, "SELECT microseconds FROM ctrl_insert_time WHERE table_name = ? ORDER BY 1", s.Table.Name)
	return next, len(times) >= recentInserts && times[len(times)/2] > s.Hash.GrowAbove.Microseconds(), err
}
