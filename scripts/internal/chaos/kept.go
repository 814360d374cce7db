package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

//go:embed kept.yaml
var keptFile string

const (
	// salesPerPartition are booked in each hour, and rowsPerPartition of their messages are good.
	salesPerPartition = 1000
	rowsPerPartition  = 997
	// reprieve is how long a restored partition is kept, so that a fault has time to corrupt its backup.
	reprieve = 4 * time.Second
)

// eventTime gives the feed kept many small partitions, so that a run sees them come and go.
func (f *feed) eventTime(sale pos.Sale) time.Time {
	if f.name == kept {
		return pos.Opening.Add(time.Duration((sale.ID-1)/salesPerPartition) * time.Hour)
	}
	return sale.At
}

func (s *site) backupPath(partition string) string {
	return s.path("backups/" + kept + "/" + partition + ".backup")
}

// restoredFirst returns a place that restores all of a fact's dropped partitions, and then expects every sale in the
// fact.
func restoredFirst(fact place) place {
	return place{name: fact.name, read: func(ctx context.Context, s *site, b *book) error {
		var partitions []string
		var name string
		errs := []error{s.each(ctx, "SELECT partition_name FROM ctrl_partition WHERE table_name = '"+fact.name+"'", []any{&name},
			func() { partitions = append(partitions, name) })}
		for _, partition := range partitions {
			if _, err := os.Stat(s.backupPath(partition)); err == nil { // otherwise the fact must still have its rows
				_, err := s.operator.Output(ctx, "restore", partition)
				errs = append(errs, err)
			}
		}
		return errors.Join(append(errs, fact.read(ctx, s, b))...)
	}}
}

// pickDropped returns a partition that retention has dropped, and that will get no more rows.
func (f *fault) pickDropped(ctx context.Context) (partition string, err error) {
	if err := f.feedsNamed(kept)[0].publish(ctx, salesPerPartition); err != nil { // so that a new partition is created
		return "", err
	}
	query := fmt.Sprintf(`SELECT partition_name FROM ctrl_partition p WHERE table_name = 'fact_kept' AND status = 'dropped'
		AND (SELECT sum(sales) FROM hours_kept WHERE period_start = p.starts_at) = %d
		AND NOT EXISTS (SELECT 1 FROM ctrl_bucket WHERE feed = 'kept' AND status IN ('loaded', 'delivering') AND earliest_record < p.ends_at)
		ORDER BY starts_at DESC LIMIT 1`, rowsPerPartition)
	err = until(ctx, 2*patience, func() error {
		if err := f.db.QueryRowContext(ctx, query).Scan(&partition); err != nil {
			return f.hastenKeep(ctx, fmt.Errorf("no whole partition is dropped: %w", err))
		}
		return nil
	})
	return partition, missed(err)
}

// hastenKeep makes the backups that retention is waiting for. It returns reason, joined with any error.
func (s *site) hastenKeep(ctx context.Context, reason error) error {
	defer sleep(ctx, time.Second) // gives a cleaner time for a pass
	return errors.Join(reason, s.commandOnce(ctx, "backup", kept, "--check"))
}

func countPartition(partition string) string {
	return "SELECT count(*) FROM fact_kept WHERE booked = (SELECT starts_at FROM ctrl_partition WHERE partition_name = '" + partition + "')"
}

func (f *fault) restoreWhole(ctx context.Context, partition string) error {
	if err := f.command(ctx, "restore", partition); err != nil {
		return err
	}
	return f.expect(ctx, "after restore", countPartition(partition), rowsPerPartition)
}

// restore kills a restore of a dropped partition, and checks that it has restored all rows or none.
func (f *fault) restore(ctx context.Context) error {
	partition, err := f.pickDropped(ctx)
	if err != nil {
		return err
	}
	struck := f.interrupt(ctx, []cue{rowsInserted, deliveryCommit}, "restore", partition)
	if err := f.expect(ctx, "after a killed restore", countPartition(partition), 0, rowsPerPartition); err != nil {
		return err
	}
	return cmp.Or(f.restoreWhole(ctx, partition), struck)
}

// backUp removes the backup file of a restored partition, so that the backup command has work to do. The new file must
// be complete.
func (f *fault) backUp(ctx context.Context) error {
	partition, err := f.pickDropped(ctx)
	if err != nil {
		return err
	}
	if err := f.restoreWhole(ctx, partition); err != nil {
		return err
	}
	if err := os.Remove(f.backupPath(partition)); err != nil {
		return err
	}
	struck := f.interrupt(ctx, []cue{rowsRead}, "backup", kept)
	if err := f.command(ctx, "backup", kept); err != nil {
		return err
	}
	return cmp.Or(f.restoreWhole(ctx, partition), struck)
}

// spoilBackup removes or truncates the backup file of a partition that is briefly restored. After retention has dropped
// the partition again, it must still be restorable in full.
func (f *fault) spoilBackup(ctx context.Context) error {
	partition, err := f.pickDropped(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := f.commandOnce(ctx, "restore", partition, "--keep", reprieve.String()); err != nil {
		return missed(err)
	}
	if time.Since(began) > reprieve-time.Second {
		return missed(errors.New("keep may be due, and the file the only copy"))
	}
	if err := spoil(f.backupPath(partition), pick(f.random, true, false)); err != nil {
		return err
	}
	sleep(ctx, reprieve)
	_ = f.commandOnce(ctx, "clean", kept) // it exits 1 if it meets the spoiled file
	if err := f.command(ctx, "backup", kept, "--check"); err != nil {
		return err
	}
	_ = f.interrupt(ctx, []cue{tableDropped}, "clean", kept) // a gateway's cleaner may drop it first
	err = until(ctx, recoveryTime, func() error {
		n, err := f.number(ctx, "SELECT count(*) FROM ctrl_partition WHERE partition_name = $1 AND status = 'dropped'", partition)
		if err == nil && n == 0 {
			return f.hastenKeep(ctx, fmt.Errorf("keep has not dropped %s", partition))
		}
		return err
	})
	if err != nil {
		return err
	}
	if _, err := os.Stat(f.backupPath(partition)); err != nil {
		return fmt.Errorf("keep has dropped %s without a backup: %w", partition, err)
	}
	return f.restoreWhole(ctx, partition)
}

// spoil removes a file, or its second half.
func spoil(path string, remove bool) error {
	if remove {
		return os.Remove(path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return os.Truncate(path, info.Size()/2)
}
