package factstore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

// shareTable is the ledger of the facts that are cut by time: a share is what one bucket has in one partition.
// It leads a retraction to its partitions, tells verify what keep has dropped, and keeps a restore from bringing
// back what was retracted since the backup.
var shareTable = dialect.Table{
	Name: "ctrl_partition_bucket", PrimaryKey: []string{"table_name", "bucket_id", "starts_at"}, Indexes: [][]string{{"table_name", "starts_at"}},
	Columns: slices.Concat(
		layout.Required(layout.Name, "table_name"), layout.Required(layout.Number, "bucket_id"), layout.Required(layout.Timestamp, "starts_at"),
		layout.Required(layout.Number, "row_count, dropped_count, retractions"),
	),
}

// FoldedBucket has the shares of the buckets that the log has forgotten.
const FoldedBucket = 0

type Share struct{ Rows, Dropped, Retractions int64 }

// Shares are those of one partition, by bucket.
type Shares map[int64]Share

func ReadShares(ctx context.Context, r sqldb.Runner, p Partition) (Shares, error) {
	all := Shares{}
	var bucket int64
	var s Share
	err := r.Each(ctx, "SELECT bucket_id, row_count, dropped_count, retractions FROM ctrl_partition_bucket WHERE "+IsPartition,
		p.Key(), []any{&bucket, &s.Rows, &s.Dropped, &s.Retractions}, func() error {
			all[bucket] = s
			return nil
		})
	return all, err
}

func (all Shares) Total() (sum Share) {
	for _, s := range all {
		sum = Share{sum.Rows + s.Rows, sum.Dropped + s.Dropped, sum.Retractions + s.Retractions}
	}
	return sum
}

// droppedShares spells, for each bucket of a fact, the rows that keep has dropped, as found.
func droppedShares(table string) string {
	return "SELECT bucket_id, dropped_count AS found FROM ctrl_partition_bucket WHERE dropped_count > 0 AND table_name = " + dialect.Literal(table)
}

func AddShare(ctx context.Context, tx *sqldb.Tx, p Partition, bucket int64, s Share) error {
	changed, err := tx.Change(ctx, "UPDATE ctrl_partition_bucket SET row_count = row_count + ?, dropped_count = dropped_count + ? WHERE "+
		IsPartition+" AND bucket_id = ?", append(sqldb.Args{s.Rows, s.Dropped}, p.Key(bucket)...)...)
	if err != nil || changed > 0 {
		return err
	}
	return tx.Exec(ctx, `INSERT INTO ctrl_partition_bucket (table_name, starts_at, bucket_id, row_count, dropped_count, retractions)
		VALUES (?, ?, ?, ?, ?, 0)`, p.Key(bucket, s.Rows, s.Dropped)...)
}

// markChanged locks partitions, makes them due for a backup, and reports whether all are present.
func (s *Storage) markChanged(ctx context.Context, tx *sqldb.Tx, partitions []Partition, now time.Time) (present bool, err error) {
	present = true
	for chunk := range slices.Chunk(partitions, partitionsAtOnce) {
		where, values := "table_name = ? AND starts_at IN (?"+strings.Repeat(", ?", len(chunk)-1)+")", sqldb.Args{s.Table.Name}
		for _, p := range chunk {
			values = append(values, p.Start)
		}
		if err := tx.Exec(ctx, "UPDATE ctrl_partition SET changed_at = ? WHERE "+where, append(sqldb.Args{now}, values...)...); err != nil {
			return false, err
		}
		var found int64
		if err := tx.One(ctx, "SELECT COUNT(*) FROM ctrl_partition WHERE status = 'present' AND "+where, values, &found); err != nil {
			return false, err
		}
		present = present && found == int64(len(chunk))
	}
	return present, nil
}

// recordShares notes where the facts that a bucket has just been given lie.
func (s *Storage) recordShares(ctx context.Context, tx *sqldb.Tx, rows target.Staged, inserted int64) error {
	span := spanning(rows.Bucket.Earliest, rows.Bucket.Latest)
	partitions, err := s.partitionsIn(ctx, tx.Runner, span)
	if err != nil {
		return err
	}
	counts := []int64{inserted}
	if len(partitions) != 1 || !partitions[0].Interval().contains(span) {
		if counts, err = s.countShares(ctx, tx.Runner, rows, partitions); err != nil {
			return err
		}
	}
	var touched []Partition
	var added []int64
	for i, p := range partitions {
		if counts[i] > 0 {
			touched, added = append(touched, p), append(added, counts[i])
		}
	}
	present, err := s.markChanged(ctx, tx, touched, rows.Feed.Store.Now())
	if err != nil {
		return err
	}
	if !present { // dropped since cover looked; the next try makes it again
		return sqldb.ErrTaken
	}
	return s.addShares(ctx, tx, rows.Bucket.ID, touched, added)
}

// addShares gives a bucket so many more rows in each partition. Only one that was retracted has shares already.
func (s *Storage) addShares(ctx context.Context, tx *sqldb.Tx, bucket int64, partitions []Partition, rows []int64) error {
	had, err := sqldb.Column[time.Time](ctx, tx.Runner, "SELECT starts_at FROM ctrl_partition_bucket WHERE table_name = ? AND bucket_id = ? ORDER BY starts_at",
		s.Table.Name, bucket)
	if err != nil {
		return err
	}
	var fresh [][]any
	for i, p := range partitions {
		if _, found := slices.BinarySearchFunc(had, p.Start, time.Time.Compare); !found {
			fresh = append(fresh, p.Key(bucket, rows[i], int64(0), int64(0)))
		} else if err := AddShare(ctx, tx, p, bucket, Share{Rows: rows[i]}); err != nil {
			return err
		}
	}
	columns := []string{"table_name", "starts_at", "bucket_id", "row_count", "dropped_count", "retractions"}
	return tx.Insert(ctx, shareTable.Name, columns, slices.Values(fresh))
}

// countShares counts a bucket's rows in each of some ordered partitions.
func (s *Storage) countShares(ctx context.Context, r sqldb.Runner, rows target.Staged, partitions []Partition) ([]int64, error) {
	minutes, err := stagedMinutes(ctx, r, rows)
	if err != nil {
		return nil, err
	}
	counts := make([]int64, len(partitions))
	for i, p := range partitions {
		for len(minutes) > 0 && minutes[0].last.Before(p.Start) {
			minutes = minutes[1:]
		}
		for _, m := range minutes {
			if !m.first.Before(p.End) {
				break
			}
			if !p.Interval().contains(spanning(m.first, m.last)) { // a zone's offset of old may have seconds
				query := fmt.Sprintf("SELECT COUNT(*) FROM %s WHERE s.%[2]s BETWEEN ? AND ? AND s.%[2]s >= ? AND s.%[2]s < ?", rows.From(), r.Dialect.Quote(s.eventTime))
				if err := r.One(ctx, query, sqldb.Args{m.first, m.last, p.Start, p.End}, &m.rows); err != nil {
					return nil, err
				}
			}
			counts[i] += m.rows
		}
	}
	return counts, nil
}

func (s *Storage) RetractShares(ctx context.Context, tx *sqldb.Tx, feed *control.Feed, bucket int64) error {
	partitions, err := s.Partitions(ctx, tx.Runner,
		"starts_at IN (SELECT starts_at FROM ctrl_partition_bucket WHERE table_name = ? AND bucket_id = ? AND row_count > 0)", s.Table.Name, bucket)
	if err != nil {
		return err
	}
	if _, err := s.markChanged(ctx, tx, partitions, feed.Store.Now()); err != nil {
		return err
	}
	for _, p := range partitions {
		if err := tx.Bulk().Exec(ctx, "DELETE "+s.InPeriod(tx.Dialect)+" AND bucket_id = ?", p.Start, p.End, bucket); err != nil {
			return err
		}
	}
	return tx.Exec(ctx, `UPDATE ctrl_partition_bucket SET row_count = 0, dropped_count = 0, retractions = retractions + 1
		WHERE table_name = ? AND bucket_id = ?`, s.Table.Name, bucket)
}

// foldShares sums up the shares of the buckets that the log has forgotten. Those that were ever retracted stay,
// for as long as a backup may hold them.
func (s *Storage) foldShares(ctx context.Context, feed *control.Feed, done *Upkeep) error {
	last, err := feed.PrunedTo(ctx, feed.Store.Read)
	if err != nil || last == 0 {
		return err
	}
	const forgotten = " AND bucket_id BETWEEN 1 AND ? AND retractions = 0"
	partitions, err := s.Partitions(ctx, feed.Store.Read,
		"starts_at IN (SELECT starts_at FROM ctrl_partition_bucket WHERE table_name = ?"+forgotten+")", s.Table.Name, last)
	if err != nil {
		return err
	}
	for _, p := range partitions {
		err := s.changePartition(ctx, feed, p, anyPartition, nil, func(tx *sqldb.Tx) error {
			var sum Share
			const from = " FROM ctrl_partition_bucket WHERE " + IsPartition + forgotten
			if err := tx.One(ctx, "SELECT SUM(row_count), SUM(dropped_count)"+from, p.Key(last), &sum.Rows, &sum.Dropped); err != nil {
				return err
			}
			if err := tx.Exec(ctx, "DELETE"+from, p.Key(last)...); err != nil {
				return err
			}
			return AddShare(ctx, tx, p, FoldedBucket, sum)
		})
		if err := done.note(nil, "sum up the buckets of", p.Name, err); err != nil {
			return err
		}
	}
	return nil
}
