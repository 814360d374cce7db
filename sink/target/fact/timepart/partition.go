package timepart

import (
	"context"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target/fact/rowcount"
)

// partitionTable lists the periods in which facts have had rows. Its row stays after a partition is dropped. Lock that
// row before changing the partition's rows or row counts.
var partitionTable = dialect.Table{
	Name: "ctrl_partition", PrimaryKey: []string{"table_name", "starts_at"},
	Columns: slices.Concat(
		layout.Required(layout.Name, "table_name, partition_name"),
		layout.Required(layout.Timestamp, "starts_at, ends_at"),
		layout.Required(layout.Word, "status"),
		layout.Optional(layout.Timestamp, "changed_at, backed_up_as_of, kept_until"),
		layout.Optional(layout.Name, "backup_stamp, shared_name"),
		layout.Optional(layout.Timestamp, "shared_starts_at, shared_ends_at"),
	),
}

// backupFolderTable says where the backups of each feed's partitions are. Package backup reads and writes it.
var backupFolderTable = dialect.Table{Name: "ctrl_backup_folder", PrimaryKey: []string{"feed"}, Columns: slices.Concat(
	layout.Required(layout.Name, "feed"), layout.Required(layout.Word, "folder_id"), layout.Required(layout.Note, "path"),
)}

// Tables lists this package's control tables.
var Tables = []dialect.Table{partitionTable, backupFolderTable}

// SQL fragments for ctrl_partition.
const (
	isPartition  = "table_name = ? AND starts_at = ?" // Partition.key has the parameters
	anyPartition = "1 = 1"
	physicalName = "COALESCE(shared_name, partition_name)"
)

// Status says whether a partition exists in the database.
type Status string

// The statuses. A late row or a restore recreates a partition that is not present.
const (
	Present Status = "present"
	Dropped Status = "dropped" // it has expired
	missing Status = "missing" // somebody else has dropped or detached it
)

// Partition is a fact's rows for one period. They expire, and are backed up and restored, together. The period is a day
// or an hour, or longer if the fact would otherwise have too many partitions.
type Partition struct {
	Fact       string
	Name       string
	Start, End time.Time
	Status     Status
	// ChangedAt is the time of the last delivery or retraction. It is zero if there has been none.
	ChangedAt time.Time
	// BackedUpAsOf is what ChangedAt was at the last backup. Any difference makes a backup due, so a clock that steps
	// back hides no change.
	BackedUpAsOf time.Time
	// BackupStamp is the backup file's size and modification time when it was last found intact. If it is empty, the
	// file must be read again.
	BackupStamp string

	physical physicalPartition // where its rows are stored; status is not set
}

// physicalPartition is a partition in the database. It stores one Partition, or is shared by several.
type physicalPartition struct {
	name string
	interval
	shared bool
	status Status // Present if any Partition in it is present
}

// HasBackup reports whether a backup of the partition has been recorded.
func (p Partition) HasBackup() bool { return !p.BackedUpAsOf.IsZero() }

// IsBackedUp reports whether the partition has not changed since the last recorded backup.
func (p Partition) IsBackedUp() bool { return p.BackedUpAsOf.Equal(p.ChangedAt) }

// Counts returns the rows that each bucket has delivered to the partition.
func (p Partition) Counts(ctx context.Context, r sqldb.Runner) (rowcount.Counts, error) {
	return p.counter().Read(ctx, r)
}

func (p Partition) counter() rowcount.Partition {
	return rowcount.Partition{Fact: p.Fact, Start: p.Start}
}

func (p Partition) key(more ...any) sqldb.Args { return append(sqldb.Args{p.Fact, p.Start}, more...) }

func (p Partition) bounds() interval { return interval{p.Start, p.End} }
