package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target/factstore"
)

// Folder is where the gateways put a feed's scheduled backups. The zero value is nowhere yet.
type Folder struct{ ID, Path string }

// ReadFolder returns the gateways' folder.
func ReadFolder(ctx context.Context, f *control.Feed) (folder Folder, err error) {
	err = f.Store.Read.One(ctx, "SELECT folder_id, path FROM ctrl_backup_folder WHERE feed = ?", sqldb.Args{f.Name}, &folder.ID, &folder.Path)
	if errors.Is(err, sqldb.ErrNoRow) {
		err = nil
	}
	return folder, err
}

// ReplaceFolder records the gateways' folder, and reports false if that is no longer the old one.
func ReplaceFolder(ctx context.Context, f *control.Feed, old, folder Folder) (replaced bool, err error) {
	statement, values := "INSERT INTO ctrl_backup_folder (folder_id, path, feed) VALUES (?, ?, ?)", sqldb.Args{folder.ID, layout.FitNote(folder.Path), f.Name}
	if old.ID != "" {
		statement, values = "UPDATE ctrl_backup_folder SET folder_id = ?, path = ? WHERE feed = ? AND folder_id = ?", append(values, old.ID)
	}
	changed, err := f.Store.Update(ctx, statement, values...)
	if sqldb.HasFault(err, dialect.Duplicate) {
		return false, nil
	}
	return changed > 0, err
}

// ErrBehind says that a backup which reads whole has less than the one that was noted.
var ErrBehind = errors.New("the file is an older copy, which lacks rows")

// BackedUpPartitions lists a fact's partitions that have a backup, oldest first.
func BackedUpPartitions(ctx context.Context, f *control.Feed, fact string) ([]factstore.Partition, error) {
	s, err := factByTime(f, fact)
	if err != nil {
		return nil, err
	}
	return s.Partitions(ctx, f.Store.Read, "backed_up_as_of IS NOT NULL")
}

// Check reads a backup through, and reports whether it has a partition as it is now. It fails with the error
// of its rows, with ErrBackupBehind, or for a backup of something else or of a later state, which must not be replaced.
func Check(ctx context.Context, f *control.Feed, p factstore.Partition, b Backup) (current bool, err error) {
	if err := checkWarehouse(ctx, f, b.Header); err != nil {
		return false, err
	}
	if b.Fact != p.Fact || !b.Start.Equal(p.Start) {
		return false, fmt.Errorf("it is a backup of %s", b.Partition)
	}
	if b.ChangedAt.After(p.ChangedAt) {
		if err := checkNotSetBack(ctx, f, p, b.Header); err != nil {
			return false, err
		}
	}
	inBackup := map[int64]int64{}
	for row, err := range b.Rows {
		if err != nil {
			return false, err
		}
		inBackup[row[0].Int()]++
	}
	switch {
	case b.ChangedAt.Equal(p.ChangedAt):
		return holdsTheTable(ctx, f, p, inBackup)
	case b.ChangedAt.Before(p.BackedUpAsOf):
		return false, ErrBehind
	default:
		return false, nil
	}
}

// holdsTheTable reports whether a backup's rows, by bucket, are all that the ledger has in the table.
// A restore from another copy can add rows without changing the partition's time.
func holdsTheTable(ctx context.Context, f *control.Feed, p factstore.Partition, inBackup map[int64]int64) (bool, error) {
	ledger, err := factstore.ReadShares(ctx, f.Store.Read, p)
	if err != nil {
		return false, err
	}
	unchanged, err := sqldb.Column[string](ctx, f.Store.Read, "SELECT partition_name FROM ctrl_partition WHERE "+factstore.IsPartition+" AND changed_at = ?", p.Key(p.ChangedAt)...)
	if err != nil || len(unchanged) == 0 {
		return false, err
	}
	found := allot(ledger, inBackup)
	for bucket, s := range ledger {
		if found[bucket] < s.Rows-s.Dropped {
			return false, ErrBehind
		}
	}
	return true, nil
}

// checkNotSetBack rules out the harmless reasons for a backup that is later than its partition: that p is out of date,
// and that a clock has stepped back since.
func checkNotSetBack(ctx context.Context, f *control.Feed, p factstore.Partition, h Header) error {
	behind, err := sqldb.Column[string](ctx, f.Store.Read, "SELECT partition_name FROM ctrl_partition WHERE "+factstore.IsPartition+
		" AND changed_at < ? AND (backed_up_as_of IS NULL OR backed_up_as_of <> ?)", p.Key(h.ChangedAt, h.ChangedAt)...)
	if err == nil && len(behind) > 0 {
		return errors.New("it has changes that the database lacks, as when that has been set back; " +
			"run `bucketgate replay --all --missing`, or move the file away")
	}
	return err
}

// Record records that a partition's file is whole, with what it holds and a stamp that tells it from other files.
func Record(ctx context.Context, f *control.Feed, p factstore.Partition, h Header, stamp string) error {
	if p.BackedUpAsOf.Equal(h.ChangedAt) && p.BackupStamp == stamp {
		return nil
	}
	_, err := f.Store.Update(ctx, "UPDATE ctrl_partition SET backed_up_as_of = ?, backup_stamp = ? WHERE "+factstore.IsPartition, append(sqldb.Args{h.ChangedAt, stamp}, p.Key()...)...)
	return err
}

const doubtBackup = "UPDATE ctrl_partition SET backup_stamp = NULL WHERE " + factstore.IsPartition

// Doubt makes whoever next looks at a partition's file read it through.
func Doubt(ctx context.Context, f *control.Feed, p factstore.Partition) error {
	if p.BackupStamp == "" {
		return nil
	}
	_, err := f.Store.Update(ctx, doubtBackup, p.Key()...)
	return err
}

// Forget makes a partition one that was never backed up.
func Forget(ctx context.Context, f *control.Feed, p factstore.Partition) error {
	_, err := f.Store.Update(ctx, "UPDATE ctrl_partition SET backed_up_as_of = NULL, backup_stamp = NULL WHERE "+factstore.IsPartition, p.Key()...)
	return err
}
