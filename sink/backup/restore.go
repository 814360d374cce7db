package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target/factstore"
)

// Restore puts a backup's rows into their partition, in place of what it has of the same buckets, in one transaction.
// Rows delivered since the backup stay, and buckets retracted since stay out. The partition stays for at least keep, whatever its age.
// The backup is read through first, so a damaged one changes nothing.
func Restore(ctx context.Context, f *control.Feed, b Backup, keep time.Duration) (done RowCounts, err error) {
	r := restorer{feed: f, backup: b, partition: factstore.Partition{Fact: b.Fact, Name: b.Partition, Start: b.Start, End: b.End}}
	if err := r.survey(ctx); err != nil {
		return done, err
	}
	// Kept from before it is made, or keep could drop the empty partition at once.
	const keepUntil = "UPDATE ctrl_partition SET kept_until = ? WHERE " + factstore.IsPartition
	keptUntil := func(keep time.Duration) sqldb.Args {
		return append(sqldb.Args{f.Store.Now().Add(keep)}, r.partition.Key()...)
	}
	if _, err := f.Store.Update(ctx, keepUntil, keptUntil(max(keep, time.Minute))...); err != nil {
		return done, err
	}
	if err := r.makeRoom(ctx); err != nil {
		return done, err
	}
	err = f.Store.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) (err error) {
		if done, err = r.replace(ctx, tx); err != nil {
			return err
		}
		if err := tx.Exec(ctx, "UPDATE ctrl_partition SET changed_at = ? WHERE changed_at IS NULL AND "+factstore.IsPartition,
			append(sqldb.Args{f.Store.Now()}, r.partition.Key()...)...); err != nil { // its row was deleted by hand, and made again
			return err
		}
		// The rows may have come from another file, so the partition's own must be read again.
		if err := tx.Exec(ctx, doubtBackup, r.partition.Key()...); err != nil {
			return err
		}
		return tx.Exec(ctx, keepUntil, keptUntil(keep)...)
	})
	return done, err
}

type restorer struct {
	feed      *control.Feed
	backup    Backup
	partition factstore.Partition

	storage  *factstore.Storage
	columns  []dialect.Column
	inBackup map[int64]int64 // rows by bucket
}

// survey finds all that can be wrong with a backup.
func (r *restorer) survey(ctx context.Context) (err error) {
	read := r.feed.Store.Read
	if err := checkWarehouse(ctx, r.feed, r.backup.Header); err != nil {
		return err
	}
	if r.storage, err = factByTime(r.feed, r.backup.Fact); err != nil {
		return err
	}
	if r.columns, err = storedColumns(ctx, r.storage, read); err != nil {
		return err
	}
	r.inBackup = map[int64]int64{}
	for row, err := range r.backup.rowsAs(r.columns) {
		if err != nil {
			return err
		}
		r.inBackup[row[0].Int()]++
	}
	ledger, err := factstore.ReadShares(ctx, read, r.partition)
	if err != nil {
		return err
	}
	for bucket, rows := range allot(ledger, r.valid(ledger)) {
		if rows > ledger[bucket].Rows {
			return errors.New("it has rows that the ledger does not know of, as when the database has been set back to before the backup")
		}
	}
	return nil
}

// valid returns the backup's rows by bucket, less the buckets that were retracted since.
func (r *restorer) valid(ledger factstore.Shares) map[int64]int64 {
	valid := maps.Clone(r.inBackup)
	maps.DeleteFunc(valid, func(bucket, _ int64) bool { return r.backup.isVoid(bucket, ledger) })
	return valid
}

// allot sums rows by bucket into rows by share.
func allot(all factstore.Shares, rows map[int64]int64) map[int64]int64 {
	allotted := map[int64]int64{}
	for bucket, n := range rows {
		if _, own := all[bucket]; !own {
			bucket = factstore.FoldedBucket
		}
		allotted[bucket] += n
	}
	return allotted
}

func (r *restorer) makeRoom(ctx context.Context) error {
	if err := r.storage.FollowCatalog(ctx, r.feed, &factstore.Upkeep{}); err != nil {
		return err
	}
	for {
		var done factstore.Upkeep
		if err := r.storage.DropDetached(ctx, r.feed, &done); err != nil {
			return err
		}
		if !done.More {
			return r.storage.MakeRoom(ctx, r.feed.Store, []factstore.Interval{r.partition.Interval()})
		}
		if err := sqldb.Sleep(ctx, sqldb.DetachPause); err != nil {
			return err
		}
	}
}

func (r *restorer) replace(ctx context.Context, tx *sqldb.Tx) (done RowCounts, err error) {
	p, err := r.storage.LockPartition(ctx, tx, r.feed, r.partition, "status = 'present' AND ends_at = ?", r.partition.End)
	if errors.Is(err, factstore.ErrMovedOn) {
		return done, fmt.Errorf("ctrl_partition has no partition of %s that is present from %s to %s", p.Fact, p.Start.Format(time.RFC3339), p.End.Format(time.RFC3339))
	}
	if err != nil {
		return done, err
	}
	ledger, err := factstore.ReadShares(ctx, tx.Runner, p)
	if err != nil {
		return done, err
	}
	valid := r.valid(ledger)
	inTable, err := r.clear(ctx, tx, valid)
	if err != nil {
		return done, err
	}
	if done, err = r.insert(ctx, tx, valid); err != nil {
		return done, err
	}
	maps.Copy(inTable, valid)
	if err := tx.Exec(ctx, "UPDATE ctrl_partition_bucket SET dropped_count = 0 WHERE "+factstore.IsPartition, p.Key()...); err != nil {
		return done, err
	}
	found := allot(ledger, inTable)
	for _, bucket := range slices.Sorted(maps.Keys(ledger)) {
		lacking := max(0, ledger[bucket].Rows-found[bucket])
		done.Lacking += lacking
		if dropped := min(lacking, ledger[bucket].Dropped); dropped > 0 {
			if err := factstore.AddShare(ctx, tx, p, bucket, factstore.Share{Dropped: dropped}); err != nil {
				return done, err
			}
		}
	}
	return done, nil
}

// clear deletes the partition's rows of some buckets, a run of them at a time, and returns the rows that it had by bucket.
func (r *restorer) clear(ctx context.Context, tx *sqldb.Tx, buckets map[int64]int64) (map[int64]int64, error) {
	p, rows := r.partition, r.storage.InPeriod(tx.Dialect)
	inTable := map[int64]int64{}
	var runs [][2]int64
	var bucket, count int64
	running := false
	err := tx.Bulk().Each(ctx, "SELECT bucket_id, COUNT(*) "+rows+" GROUP BY bucket_id ORDER BY bucket_id", sqldb.Args{p.Start, p.End}, []any{&bucket, &count}, func() error {
		inTable[bucket] = count
		switch {
		case buckets[bucket] == 0:
			running = false
		case running:
			runs[len(runs)-1][1] = bucket
		default:
			runs, running = append(runs, [2]int64{bucket, bucket}), true
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		if err := tx.Bulk().Exec(ctx, "DELETE "+rows+" AND bucket_id BETWEEN ? AND ?", p.Start, p.End, run[0], run[1]); err != nil {
			return nil, err
		}
	}
	return inTable, nil
}

func (r *restorer) insert(ctx context.Context, tx *sqldb.Tx, valid map[int64]int64) (done RowCounts, err error) {
	read, values := map[int64]int64{}, make(sqldb.Args, len(r.columns))
	var readErr error
	// Not tx.insert, whose time limit is for control rows, and which would bind the year 1 as NULL.
	err = tx.InsertBound(ctx, r.partition.Fact, layout.Names(r.columns), func(yield func([]any) bool) {
		for row, err := range r.backup.rowsAs(r.columns) {
			if readErr = err; err != nil {
				return
			}
			if read[row[0].Int()]++; valid[row[0].Int()] == 0 {
				done.Void++
				continue
			}
			for i, v := range row {
				if values[i] = nil; !v.IsNull() {
					values[i] = tx.Dialect.Bind(r.columns[i].Type, v)
				}
			}
			if done.Rows++; !yield(values) {
				return
			}
		}
	})
	if err = errors.Join(err, readErr); err == nil && !maps.Equal(read, r.inBackup) {
		err = errors.New("the backup changed while it was read")
	}
	return done, err
}
