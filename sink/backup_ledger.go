package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var backupFolderTable = dialect.Table{Name: "ctrl_backup_folder", PrimaryKey: []string{"feed"}, Columns: slices.Concat(
	required(nameType, "feed"), required(wordType, "folder_id"), required(noteType, "path"),
)}

// BackupFolder is where the gateways put a feed's scheduled backups. The zero value is nowhere yet.
type BackupFolder struct{ ID, Path string }

// BackupFolder returns the gateways' folder.
func (f *Feed) BackupFolder(ctx context.Context) (folder BackupFolder, err error) {
	err = f.store.read.one(ctx, "SELECT folder_id, path FROM ctrl_backup_folder WHERE feed = ?", args{f.Name}, &folder.ID, &folder.Path)
	if errors.Is(err, errNoRow) {
		err = nil
	}
	return folder, err
}

// ReplaceBackupFolder records the gateways' folder, and reports false if that is no longer the old one.
func (f *Feed) ReplaceBackupFolder(ctx context.Context, old, folder BackupFolder) (replaced bool, err error) {
	statement, values := "INSERT INTO ctrl_backup_folder (folder_id, path, feed) VALUES (?, ?, ?)", args{folder.ID, note(folder.Path), f.Name}
	if old.ID != "" {
		statement, values = "UPDATE ctrl_backup_folder SET folder_id = ?, path = ? WHERE feed = ? AND folder_id = ?", append(values, old.ID)
	}
	changed, err := f.store.update(ctx, statement, values...)
	if hasFault(err, dialect.Duplicate) {
		return false, nil
	}
	return changed > 0, err
}

// BackupProof fails unless a partition, as it is listed, is in a file that reads whole. Keep asks for it before each drop.
type BackupProof func(ctx context.Context, p Partition) error

// ErrBackupBehind says that a backup which reads whole has less than the one that was noted.
var ErrBackupBehind = errors.New("the file is an older copy, which lacks rows")

// HasBackup reports whether a backup of the partition has been noted.
func (p Partition) HasBackup() bool { return !p.backedUpAsOf.IsZero() }

// IsBackedUp reports whether the partition is as it was at the backup that was last noted.
func (p Partition) IsBackedUp() bool { return p.backedUpAsOf.Equal(p.ChangedAt) }

// BackedUpPartitions lists a fact's partitions that have a backup, oldest first.
func (f *Feed) BackedUpPartitions(ctx context.Context, fact string) ([]Partition, error) {
	s, err := f.factByTime(fact)
	if err != nil {
		return nil, err
	}
	return s.partitions(ctx, f.store.read, "backed_up_as_of IS NOT NULL")
}

// CheckBackup reads a backup through, and reports whether it has a partition as it is now. It fails with the error
// of its rows, with ErrBackupBehind, or for a backup of something else or of a later state, which must not be replaced.
func (f *Feed) CheckBackup(ctx context.Context, p Partition, b Backup) (current bool, err error) {
	if err := f.checkWarehouse(ctx, b.BackupHeader); err != nil {
		return false, err
	}
	if b.Fact != p.fact || !b.Start.Equal(p.start) {
		return false, fmt.Errorf("it is a backup of %s", b.Partition)
	}
	if b.ChangedAt.After(p.ChangedAt) {
		if err := f.checkNotSetBack(ctx, p, b.BackupHeader); err != nil {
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
		return f.holdsTheTable(ctx, p, inBackup)
	case b.ChangedAt.Before(p.backedUpAsOf):
		return false, ErrBackupBehind
	default:
		return false, nil
	}
}

// holdsTheTable reports whether a backup's rows, by bucket, are all that the ledger has in the table.
// A restore from another copy can add rows without changing the partition's time.
func (f *Feed) holdsTheTable(ctx context.Context, p Partition, inBackup map[int64]int64) (bool, error) {
	ledger, err := readShares(ctx, f.store.read, p)
	if err != nil {
		return false, err
	}
	unchanged, err := column[string](ctx, f.store.read, "SELECT partition_name FROM ctrl_partition WHERE "+isPartition+" AND changed_at = ?", p.key(p.ChangedAt)...)
	if err != nil || len(unchanged) == 0 {
		return false, err
	}
	found := ledger.allot(inBackup)
	for bucket, s := range ledger {
		if found[bucket] < s.rows-s.dropped {
			return false, ErrBackupBehind
		}
	}
	return true, nil
}

// checkNotSetBack rules out the harmless reasons for a backup that is later than its partition: that p is out of date,
// and that a clock has stepped back since.
func (f *Feed) checkNotSetBack(ctx context.Context, p Partition, h BackupHeader) error {
	behind, err := column[string](ctx, f.store.read, "SELECT partition_name FROM ctrl_partition WHERE "+isPartition+
		" AND changed_at < ? AND (backed_up_as_of IS NULL OR backed_up_as_of <> ?)", p.key(h.ChangedAt, h.ChangedAt)...)
	if err == nil && len(behind) > 0 {
		return errors.New("it has changes that the database lacks, as when that has been set back; " +
			"run `bucketgate replay --all --missing`, or move the file away")
	}
	return err
}

// NoteBackup records that a partition's file is whole, with what it holds and a stamp that tells it from other files.
func (f *Feed) NoteBackup(ctx context.Context, p Partition, h BackupHeader, stamp string) error {
	if p.backedUpAsOf.Equal(h.ChangedAt) && p.BackupStamp == stamp {
		return nil
	}
	_, err := f.store.update(ctx, "UPDATE ctrl_partition SET backed_up_as_of = ?, backup_stamp = ? WHERE "+isPartition, append(args{h.ChangedAt, stamp}, p.key()...)...)
	return err
}

const doubtBackup = "UPDATE ctrl_partition SET backup_stamp = NULL WHERE " + isPartition

// DoubtBackup makes whoever next looks at a partition's file read it through.
func (f *Feed) DoubtBackup(ctx context.Context, p Partition) error {
	if p.BackupStamp == "" {
		return nil
	}
	_, err := f.store.update(ctx, doubtBackup, p.key()...)
	return err
}

// ForgetBackup makes a partition one that was never backed up.
func (f *Feed) ForgetBackup(ctx context.Context, p Partition) error {
	_, err := f.store.update(ctx, "UPDATE ctrl_partition SET backed_up_as_of = NULL, backup_stamp = NULL WHERE "+isPartition, p.key()...)
	return err
}

// FeedToAudit returns a feed as it is stored, for looking at its backups. Unlike Feed it locks nothing,
// so it serves on a store that is read-only.
func (s *Store) FeedToAudit(ctx context.Context, name string) (*Feed, error) {
	return s.readFeed(ctx, s.read, name)
}
