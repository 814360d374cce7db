package sink

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// shareTable is the ledger of the facts that are cut by time: a share is what one bucket has in one partition.
// It leads a retraction to its partitions, tells verify what keep has dropped, and keeps a restore from bringing
// back what was retracted since the backup.
var shareTable = dialect.Table{
	Name: "ctrl_partition_bucket", PrimaryKey: []string{"table_name", "bucket_id", "starts_at"}, Indexes: [][]string{{"table_name", "starts_at"}},
	Columns: slices.Concat(
		required(nameType, "table_name"), required(numberType, "bucket_id"), required(timestampType, "starts_at"),
		required(numberType, "row_count, dropped_count, retractions"),
	),
}

// foldedBucket has the shares of the buckets that the log has forgotten.
const foldedBucket = 0

type share struct{ rows, dropped, retractions int64 }

// shares are those of one partition, by bucket.
type shares map[int64]share

func readShares(ctx context.Context, r sqlRunner, p Partition) (shares, error) {
	all := shares{}
	var bucket int64
	var s share
	err := r.each(ctx, "SELECT bucket_id, row_count, dropped_count, retractions FROM ctrl_partition_bucket WHERE "+isPartition,
		p.key(), []any{&bucket, &s.rows, &s.dropped, &s.retractions}, func() error {
			all[bucket] = s
			return nil
		})
	return all, err
}

func (all shares) total() (sum share) {
	for _, s := range all {
		sum = share{sum.rows + s.rows, sum.dropped + s.dropped, sum.retractions + s.retractions}
	}
	return sum
}

// droppedShares spells, for each bucket of a fact, the rows that keep has dropped, as found.
func droppedShares(table string) string {
	return "SELECT bucket_id, dropped_count AS found FROM ctrl_partition_bucket WHERE dropped_count > 0 AND table_name = " + dialect.Literal(table)
}

func addShare(ctx context.Context, tx *transaction, p Partition, bucket int64, s share) error {
	changed, err := tx.change(ctx, "UPDATE ctrl_partition_bucket SET row_count = row_count + ?, dropped_count = dropped_count + ? WHERE "+
		isPartition+" AND bucket_id = ?", append(args{s.rows, s.dropped}, p.key(bucket)...)...)
	if err != nil || changed > 0 {
		return err
	}
	return tx.exec(ctx, `INSERT INTO ctrl_partition_bucket (table_name, starts_at, bucket_id, row_count, dropped_count, retractions)
		VALUES (?, ?, ?, ?, ?, 0)`, p.key(bucket, s.rows, s.dropped)...)
}

// markChanged locks partitions, makes them due for a backup, and reports whether all are present.
func (s *factStorage) markChanged(ctx context.Context, tx *transaction, partitions []Partition, now time.Time) (present bool, err error) {
	present = true
	for chunk := range slices.Chunk(partitions, partitionsAtOnce) {
		where, values := "table_name = ? AND starts_at IN (?"+strings.Repeat(", ?", len(chunk)-1)+")", args{s.table.Name}
		for _, p := range chunk {
			values = append(values, p.start)
		}
		if err := tx.exec(ctx, "UPDATE ctrl_partition SET changed_at = ? WHERE "+where, append(args{now}, values...)...); err != nil {
			return false, err
		}
		var found int64
		if err := tx.one(ctx, "SELECT COUNT(*) FROM ctrl_partition WHERE status = 'present' AND "+where, values, &found); err != nil {
			return false, err
		}
		present = present && found == int64(len(chunk))
	}
	return present, nil
}

// recordShares notes where the facts that a bucket has just been given lie.
func (s *factStorage) recordShares(ctx context.Context, tx *transaction, rows staged, inserted int64) error {
	span := spanning(rows.bucket.Earliest, rows.bucket.Latest)
	partitions, err := s.partitionsIn(ctx, tx.sqlRunner, span)
	if err != nil {
		return err
	}
	counts := []int64{inserted}
	if len(partitions) != 1 || !partitions[0].interval().contains(span) {
		if counts, err = s.countShares(ctx, tx.sqlRunner, rows, partitions); err != nil {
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
	present, err := s.markChanged(ctx, tx, touched, rows.feed.store.Now())
	if err != nil {
		return err
	}
	if !present { // dropped since cover looked; the next try makes it again
		return errTaken
	}
	return s.addShares(ctx, tx, rows.bucket.ID, touched, added)
}

// addShares gives a bucket so many more rows in each partition. Only one that was retracted has shares already.
func (s *factStorage) addShares(ctx context.Context, tx *transaction, bucket int64, partitions []Partition, rows []int64) error {
	had, err := column[time.Time](ctx, tx.sqlRunner, "SELECT starts_at FROM ctrl_partition_bucket WHERE table_name = ? AND bucket_id = ? ORDER BY starts_at",
		s.table.Name, bucket)
	if err != nil {
		return err
	}
	var fresh [][]any
	for i, p := range partitions {
		if _, found := slices.BinarySearchFunc(had, p.start, time.Time.Compare); !found {
			fresh = append(fresh, p.key(bucket, rows[i], int64(0), int64(0)))
		} else if err := addShare(ctx, tx, p, bucket, share{rows: rows[i]}); err != nil {
			return err
		}
	}
	columns := []string{"table_name", "starts_at", "bucket_id", "row_count", "dropped_count", "retractions"}
	return tx.insert(ctx, shareTable.Name, columns, slices.Values(fresh))
}

// countShares counts a bucket's rows in each of some ordered partitions.
func (s *factStorage) countShares(ctx context.Context, r sqlRunner, rows staged, partitions []Partition) ([]int64, error) {
	minutes, err := stagedMinutes(ctx, r, rows)
	if err != nil {
		return nil, err
	}
	counts := make([]int64, len(partitions))
	for i, p := range partitions {
		for len(minutes) > 0 && minutes[0].last.Before(p.start) {
			minutes = minutes[1:]
		}
		for _, m := range minutes {
			if !m.first.Before(p.end) {
				break
			}
			if !p.interval().contains(spanning(m.first, m.last)) { // a zone's offset of old may have seconds
				query := fmt.Sprintf("SELECT COUNT(*) FROM %s WHERE s.%[2]s BETWEEN ? AND ? AND s.%[2]s >= ? AND s.%[2]s < ?", rows.from(), r.dialect.Quote(s.eventTime))
				if err := r.one(ctx, query, args{m.first, m.last, p.start, p.end}, &m.rows); err != nil {
					return nil, err
				}
			}
			counts[i] += m.rows
		}
	}
	return counts, nil
}

func (s *factStorage) retractShares(ctx context.Context, tx *transaction, feed *Feed, bucket int64) error {
	partitions, err := s.partitions(ctx, tx.sqlRunner,
		"starts_at IN (SELECT starts_at FROM ctrl_partition_bucket WHERE table_name = ? AND bucket_id = ? AND row_count > 0)", s.table.Name, bucket)
	if err != nil {
		return err
	}
	if _, err := s.markChanged(ctx, tx, partitions, feed.store.Now()); err != nil {
		return err
	}
	for _, p := range partitions {
		if err := tx.bulk().exec(ctx, "DELETE "+s.inPeriod(tx.dialect)+" AND bucket_id = ?", p.start, p.end, bucket); err != nil {
			return err
		}
	}
	return tx.exec(ctx, `UPDATE ctrl_partition_bucket SET row_count = 0, dropped_count = 0, retractions = retractions + 1
		WHERE table_name = ? AND bucket_id = ?`, s.table.Name, bucket)
}

// foldShares sums up the shares of the buckets that the log has forgotten. Those that were ever retracted stay,
// for as long as a backup may hold them.
func (s *factStorage) foldShares(ctx context.Context, feed *Feed, done *Upkeep) error {
	last, err := feed.Forgotten(ctx)
	if err != nil || last == 0 {
		return err
	}
	const forgotten = " AND bucket_id BETWEEN 1 AND ? AND retractions = 0"
	partitions, err := s.partitions(ctx, feed.store.read,
		"starts_at IN (SELECT starts_at FROM ctrl_partition_bucket WHERE table_name = ?"+forgotten+")", s.table.Name, last)
	if err != nil {
		return err
	}
	for _, p := range partitions {
		err := s.changePartition(ctx, feed, p, anyPartition, nil, func(tx *transaction) error {
			var sum share
			const from = " FROM ctrl_partition_bucket WHERE " + isPartition + forgotten
			if err := tx.one(ctx, "SELECT SUM(row_count), SUM(dropped_count)"+from, p.key(last), &sum.rows, &sum.dropped); err != nil {
				return err
			}
			if err := tx.exec(ctx, "DELETE"+from, p.key(last)...); err != nil {
				return err
			}
			return addShare(ctx, tx, p, foldedBucket, sum)
		})
		if err := done.note(nil, "sum up the buckets of", p.Name, err); err != nil {
			return err
		}
	}
	return nil
}
