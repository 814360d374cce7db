package sink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Restore puts a backup's rows into their partition, in place of what it has of the same buckets, in one transaction.
// Rows delivered since the backup stay, and buckets retracted since stay out. The partition stays for at least keep, whatever its age.
// The backup is read through first, so a damaged one changes nothing.
func (f *Feed) Restore(ctx context.Context, b Backup, keep time.Duration) (done RowCounts, err error) {
	r := restorer{feed: f, backup: b, partition: Partition{fact: b.Fact, Name: b.Partition, start: b.Start, end: b.End}}
	if err := r.survey(ctx); err != nil {
		return done, err
	}
	// Kept from before it is made, or keep could drop the empty partition at once.
	const keepUntil = "UPDATE ctrl_partition SET kept_until = ? WHERE " + isPartition
	keptUntil := func(keep time.Duration) args { return append(args{f.store.Now().Add(keep)}, r.partition.key()...) }
	if _, err := f.store.update(ctx, keepUntil, keptUntil(max(keep, time.Minute))...); err != nil {
		return done, err
	}
	if err := r.makeRoom(ctx); err != nil {
		return done, err
	}
	err = f.store.transact(ctx, patient, func(tx *transaction) (err error) {
		if done, err = r.replace(ctx, tx); err != nil {
			return err
		}
		if err := tx.exec(ctx, "UPDATE ctrl_partition SET changed_at = ? WHERE changed_at IS NULL AND "+isPartition,
			append(args{f.store.Now()}, r.partition.key()...)...); err != nil { // its row was deleted by hand, and made again
			return err
		}
		// The rows may have come from another file, so the partition's own must be read again.
		if err := tx.exec(ctx, doubtBackup, r.partition.key()...); err != nil {
			return err
		}
		return tx.exec(ctx, keepUntil, keptUntil(keep)...)
	})
	return done, err
}

type restorer struct {
	feed      *Feed
	backup    Backup
	partition Partition

	storage  *factStorage
	columns  []dialect.Column
	inBackup map[int64]int64 // rows by bucket
}

// survey finds all that can be wrong with a backup.
func (r *restorer) survey(ctx context.Context) (err error) {
	read := r.feed.store.read
	if err := r.feed.checkWarehouse(ctx, r.backup.BackupHeader); err != nil {
		return err
	}
	if r.storage, err = r.feed.factByTime(r.backup.Fact); err != nil {
		return err
	}
	if r.columns, err = r.storage.storedColumns(ctx, read); err != nil {
		return err
	}
	r.inBackup = map[int64]int64{}
	for row, err := range r.backup.rowsAs(r.columns) {
		if err != nil {
			return err
		}
		r.inBackup[row[0].Int()]++
	}
	ledger, err := readShares(ctx, read, r.partition)
	if err != nil {
		return err
	}
	for bucket, rows := range ledger.allot(r.valid(ledger)) {
		if rows > ledger[bucket].rows {
			return errors.New("it has rows that the ledger does not know of, as when the database has been set back to before the backup")
		}
	}
	return nil
}

// valid returns the backup's rows by bucket, less the buckets that were retracted since.
func (r *restorer) valid(ledger shares) map[int64]int64 {
	valid := maps.Clone(r.inBackup)
	maps.DeleteFunc(valid, func(bucket, _ int64) bool { return r.backup.isVoid(bucket, ledger) })
	return valid
}

// allot sums rows by bucket into rows by share.
func (all shares) allot(rows map[int64]int64) map[int64]int64 {
	allotted := map[int64]int64{}
	for bucket, n := range rows {
		if _, own := all[bucket]; !own {
			bucket = foldedBucket
		}
		allotted[bucket] += n
	}
	return allotted
}

func (r *restorer) makeRoom(ctx context.Context) error {
	if err := r.storage.followCatalog(ctx, r.feed, &Upkeep{}); err != nil {
		return err
	}
	for {
		var done Upkeep
		if err := r.storage.dropDetached(ctx, r.feed, &done); err != nil {
			return err
		}
		if !done.More {
			return r.storage.makeRoom(ctx, r.feed.store, []interval{r.partition.interval()})
		}
		if err := sleep(ctx, detachPause); err != nil {
			return err
		}
	}
}

func (r *restorer) replace(ctx context.Context, tx *transaction) (done RowCounts, err error) {
	p, err := r.storage.lockPartition(ctx, tx, r.feed, r.partition, "status = 'present' AND ends_at = ?", r.partition.end)
	if errors.Is(err, errMovedOn) {
		return done, fmt.Errorf("ctrl_partition has no partition of %s that is present from %s to %s", p.fact, p.start.Format(time.RFC3339), p.end.Format(time.RFC3339))
	}
	if err != nil {
		return done, err
	}
	ledger, err := readShares(ctx, tx.sqlRunner, p)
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
	if err := tx.exec(ctx, "UPDATE ctrl_partition_bucket SET dropped_count = 0 WHERE "+isPartition, p.key()...); err != nil {
		return done, err
	}
	found := ledger.allot(inTable)
	for _, bucket := range slices.Sorted(maps.Keys(ledger)) {
		lacking := max(0, ledger[bucket].rows-found[bucket])
		done.Lacking += lacking
		if dropped := min(lacking, ledger[bucket].dropped); dropped > 0 {
			if err := addShare(ctx, tx, p, bucket, share{dropped: dropped}); err != nil {
				return done, err
			}
		}
	}
	return done, nil
}

// clear deletes the partition's rows of some buckets, a run of them at a time, and returns the rows that it had by bucket.
func (r *restorer) clear(ctx context.Context, tx *transaction, buckets map[int64]int64) (map[int64]int64, error) {
	p, rows := r.partition, r.storage.inPeriod(tx.dialect)
	inTable := map[int64]int64{}
	var runs [][2]int64
	var bucket, count int64
	running := false
	err := tx.bulk().each(ctx, "SELECT bucket_id, COUNT(*) "+rows+" GROUP BY bucket_id ORDER BY bucket_id", args{p.start, p.end}, []any{&bucket, &count}, func() error {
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
		if err := tx.bulk().exec(ctx, "DELETE "+rows+" AND bucket_id BETWEEN ? AND ?", p.start, p.end, run[0], run[1]); err != nil {
			return nil, err
		}
	}
	return inTable, nil
}

func (r *restorer) insert(ctx context.Context, tx *transaction, valid map[int64]int64) (done RowCounts, err error) {
	read, values := map[int64]int64{}, make(args, len(r.columns))
	var readErr error
	// Not tx.insert, whose time limit is for control rows, and which would bind the year 1 as NULL.
	err = dialect.Insert(ctx, tx.raw.Tx, tx.dialect, r.partition.fact, namesOf(r.columns), func(yield func([]any) bool) {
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
					values[i] = tx.dialect.Bind(r.columns[i].Type, v)
				}
			}
			if done.Rows++; !yield(values) {
				return
			}
		}
	})
	if err = errors.Join(classify(tx.dialect, err), readErr); err == nil && !maps.Equal(read, r.inBackup) {
		err = errors.New("the backup changed while it was read")
	}
	return done, err
}
