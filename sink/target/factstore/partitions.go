package factstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

// partitionsAtOnce bounds the locks that one transaction takes to make partitions.
const partitionsAtOnce = 100

// partitionTable lists the periods that facts have had rows in. A row outlasts its partition, and is the lock of
// whoever changes the partition's rows or its shares.
var partitionTable = dialect.Table{Name: "ctrl_partition", PrimaryKey: []string{"table_name", "starts_at"}, Columns: slices.Concat(
	layout.Required(layout.Name, "table_name, partition_name"), layout.Required(layout.Timestamp, "starts_at, ends_at"), layout.Required(layout.Word, "status"),
	layout.Optional(layout.Timestamp, "changed_at, backed_up_as_of, kept_until"),
	layout.Optional(layout.Name, "backup_stamp, shared_name"), layout.Optional(layout.Timestamp, "shared_starts_at, shared_ends_at"),
)}

// PartitionStatus says whether a fact's partition is there.
type PartitionStatus string

// The statuses. A row for a partition that is not present makes it again.
const (
	PartitionPresent PartitionStatus = "present"
	PartitionDropped PartitionStatus = "dropped" // by keep
	PartitionMissing PartitionStatus = "missing" // somebody else has dropped or detached it
)

// Partition is a fact's rows of one period, which are kept, backed up and restored together.
// The period is a day or an hour, unless the fact had no room for so many.
type Partition struct {
	Name      string
	Status    PartitionStatus
	ChangedAt time.Time // by the last delivery or retraction
	// BackupStamp describes the backup's file as it was when it was last known to be whole. Empty is unknown.
	BackupStamp string

	Fact       string
	Start, End time.Time
	physical   physicalPartition // without its status
	// BackedUpAsOf is what ChangedAt was at the last backup.
	// A backup is due when they differ at all, so a clock that steps back hides no change.
	BackedUpAsOf time.Time
}

const (
	// IsPartition is the condition on ctrl_partition and ctrl_partition_bucket that key gives values for.
	IsPartition  = "table_name = ? AND starts_at = ?"
	anyPartition = "1 = 1"
)

func (p Partition) Key(more ...any) sqldb.Args { return append(sqldb.Args{p.Fact, p.Start}, more...) }

func (p Partition) Interval() Interval { return Interval{p.Start, p.End} }

// Interval is the times from start up to end.
type Interval struct{ start, end time.Time }

// spanning returns the interval from one instant to another, both included.
func spanning(first, last time.Time) Interval { return Interval{first, last.Add(time.Microsecond)} }

func (i Interval) contains(other Interval) bool {
	return !other.start.Before(i.start) && !other.end.After(i.end)
}

func (i Interval) equal(other Interval) bool {
	return i.start.Equal(other.start) && i.end.Equal(other.end)
}

func (i Interval) within(other Interval) Interval {
	return Interval{sqldb.Later(i.start, other.start), earliestTime(i.end, other.end)}
}

// cutsBy counts the pieces that are left of an interval once a part is taken out.
func (i Interval) cutsBy(part Interval) (pieces int) {
	if part.start.After(i.start) {
		pieces++
	}
	if part.end.Before(i.end) {
		pieces++
	}
	return pieces
}

func earliestTime(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// physicalName spells the name of the physical partition of a row of ctrl_partition.
const physicalName = "COALESCE(shared_name, partition_name)"

// Partitions reads the fact's rows of ctrl_partition, under the alias p, oldest first.
func (s *Storage) Partitions(ctx context.Context, r sqldb.Runner, where string, values ...any) ([]Partition, error) {
	all, err := sqldb.Collect(ctx, r, `SELECT table_name, partition_name, starts_at, ends_at, status, changed_at, backed_up_as_of,
		backup_stamp, shared_name, shared_starts_at, shared_ends_at
		FROM ctrl_partition p WHERE table_name = ? AND `+where+" ORDER BY starts_at", append(sqldb.Args{s.Table.Name}, values...),
		func(p *Partition) []any {
			return []any{
				&p.Fact, &p.Name, &p.Start, &p.End, &p.Status, &p.ChangedAt, &p.BackedUpAsOf,
				&p.BackupStamp, &p.physical.name, &p.physical.start, &p.physical.end,
			}
		})
	for i := range all {
		p := &all[i]
		if p.physical.shared = p.physical.name != ""; !p.physical.shared {
			p.physical.name, p.physical.Interval = p.Name, p.Interval()
		}
	}
	return all, err
}

// physicalPartitions lists those that are present or missing, oldest first.
func (s *Storage) physicalPartitions(ctx context.Context, r sqldb.Runner) ([]physicalPartition, error) {
	var all []physicalPartition
	var p physicalPartition
	var shares int64
	// 'present' sorts after 'missing'.
	err := r.Each(ctx, `SELECT name, starts_at, ends_at, MAX(status), COUNT(shared_name) FROM (
			SELECT `+physicalName+` AS name, COALESCE(shared_starts_at, starts_at) AS starts_at, COALESCE(shared_ends_at, ends_at) AS ends_at, status, shared_name
			FROM ctrl_partition WHERE table_name = ? AND status <> 'dropped'
		) p GROUP BY name, starts_at, ends_at ORDER BY starts_at`, sqldb.Args{s.Table.Name}, []any{&p.name, &p.start, &p.end, &p.status, &shares}, func() error {
		p.shared = shares > 0
		all = append(all, p)
		return nil
	})
	return all, err
}

func (s *Storage) partitionsIn(ctx context.Context, r sqldb.Runner, i Interval) ([]Partition, error) {
	return s.Partitions(ctx, r, "ends_at > ? AND starts_at < ?", i.start, i.end)
}

// Complete lists the partitions that match, whose period ended at least age ago, and that no loaded bucket may still have rows for.
func (s *Storage) Complete(ctx context.Context, feed *control.Feed, age time.Duration, where string, values ...any) ([]Partition, error) {
	return s.Partitions(ctx, feed.Store.Read, where+` AND ends_at <= ? AND NOT EXISTS (
		SELECT 1 FROM ctrl_deliverer d JOIN ctrl_bucket_deliverer m ON m.deliverer_id = d.deliverer_id AND m.status IN ('waiting', 'failed')
		JOIN ctrl_bucket b ON b.bucket_id = m.bucket_id
		WHERE d.name = p.table_name AND b.earliest_record < p.ends_at AND b.latest_record >= p.starts_at)`,
		append(values, feed.Store.Now().Add(-age))...)
}

// Cover makes room for a bucket's rows, in transactions of its own so that the delivery holds no DDL lock.
func (s *Storage) Cover(ctx context.Context, rows target.Staged) error {
	store := rows.Feed.Store
	if s.Partition == "" || rows.Bucket.Rows == 0 {
		return nil
	}
	span := spanning(rows.Bucket.Earliest, rows.Bucket.Latest)
	known, err := s.partitionsIn(ctx, store.Read, span)
	if err != nil || len(known) > 0 && known[0].Status == PartitionPresent && known[0].Interval().contains(span) {
		return err
	}
	minutes, err := stagedMinutes(ctx, store.Read, rows)
	if err != nil {
		return err
	}
	wanted := make([]Interval, len(minutes))
	for i, m := range minutes {
		wanted[i] = spanning(m.first, m.last)
	}
	return s.MakeRoom(ctx, store, wanted)
}

// minute is a bucket's rows of one minute.
type minute struct {
	first, last time.Time
	rows        int64
}

// stagedMinutes lists the minutes that a bucket has rows in. Unlike its other periods, they serve in every time zone:
// the bucket may have been loaded under another.
func stagedMinutes(ctx context.Context, r sqldb.Runner, rows target.Staged) ([]minute, error) {
	eventTime := "s." + r.Dialect.Quote(rows.Feed.Columns[rows.Feed.EventTime].Name)
	return sqldb.Collect(ctx, r, fmt.Sprintf("SELECT MIN(%[1]s), MAX(%[1]s), COUNT(*) FROM %[2]s GROUP BY s.%[3]s ORDER BY 1",
		eventTime, rows.From(), layout.PeriodColumn(schema.Minute)), nil, func(m *minute) []any { return []any{&m.first, &m.last, &m.rows} })
}

// MakeRoom adds the partitions that ordered intervals lack.
func (s *Storage) MakeRoom(ctx context.Context, store *sqldb.Store, wanted []Interval) error {
	wanted, err := s.uncovered(ctx, store.Read, wanted)
	for more := len(wanted) > 0; more && err == nil; {
		err = store.Transact(ctx, sqldb.ForSchemaChange, func(tx *sqldb.Tx) (err error) {
			more, err = s.add(ctx, tx, calendar{zone: s.zone, now: store.Now()}, wanted)
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("add a partition to %s: %w", s.Table.Name, err)
	}
	return nil
}

// uncovered returns those of some ordered intervals that no present partition holds.
func (s *Storage) uncovered(ctx context.Context, r sqldb.Runner, wanted []Interval) (lacking []Interval, err error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	known, err := s.partitionsIn(ctx, r, Interval{wanted[0].start, wanted[len(wanted)-1].end})
	for _, want := range wanted {
		for len(known) > 0 && !known[0].End.After(want.start) {
			known = known[1:]
		}
		if len(known) == 0 || known[0].Status != PartitionPresent || !known[0].Interval().contains(want) {
			lacking = append(lacking, want)
		}
	}
	return lacking, err
}

// add makes the partitions that ordered intervals lack, and reports whether it has left some for another transaction.
func (s *Storage) add(ctx context.Context, tx *sqldb.Tx, c calendar, wanted []Interval) (more bool, err error) {
	if err := tx.Lock(ctx, control.DDLLock); err != nil {
		return false, err
	}
	around := Interval{c.widest(wanted[0].start).start, c.widest(wanted[len(wanted)-1].end).end}
	known, err := s.partitionsIn(ctx, tx.Runner, around)
	if err != nil {
		return false, err
	}
	physical, err := s.physicalPartitions(ctx, tx.Runner)
	if err != nil {
		return false, err
	}
	made := map[string]bool{}
	var fresh [][]any
	for _, p := range s.planPartitions(c, known, physical, wanted) {
		if p.physical.status != PartitionPresent && !made[p.physical.name] {
			if more = len(made) == partitionsAtOnce; more {
				break
			}
			made[p.physical.name] = true
			if err := s.create(ctx, tx, p.physical); err != nil {
				return false, err
			}
		}
		place := sqldb.Args{string(PartitionPresent), nil, nil, nil}
		if p.physical.shared {
			place = sqldb.Args{string(PartitionPresent), p.physical.name, p.physical.start, p.physical.end}
		}
		if p.Status == "" {
			fresh = append(fresh, append(place, p.Key(p.End, p.Name)...))
			continue
		}
		const again = "UPDATE ctrl_partition SET status = ?, shared_name = ?, shared_starts_at = ?, shared_ends_at = ? WHERE " + IsPartition
		if err := tx.Exec(ctx, again, append(place, p.Key()...)...); err != nil {
			return false, err
		}
	}
	columns := []string{"status", "shared_name", "shared_starts_at", "shared_ends_at", "table_name", "starts_at", "ends_at", "partition_name"}
	return more, tx.Insert(ctx, partitionTable.Name, columns, slices.Values(fresh))
}

func (s *Storage) create(ctx context.Context, tx *sqldb.Tx, p physicalPartition) error {
	fact := s.Table.Name
	statements := tx.Dialect.Facts.AddPartition(fact, p.name, p.start, p.end)
	if p.shared && tx.Dialect.Traits().IndexesPartitions { // other databases have this index on the whole fact
		byTime := BuiltIndex{Table: fact, Index: "bg_" + fact + "_time", Partition: p.name}
		index, err := tx.Dialect.Facts.CreateIndex(s.Table, p.name, dialect.FactIndex{Name: byTime.Name(), Columns: []string{s.eventTime}})
		if err != nil {
			return err
		}
		statements = append(statements, index...)
	}
	if err := tx.ExecAll(ctx, statements); err != nil {
		return err
	}
	return forgetIndexes(ctx, tx, fact, p) // of an earlier partition of this name
}

// ErrPartitionChanged says that a partition got or lost rows while it was read for a backup. Another try may succeed.
var ErrPartitionChanged = errors.New("it changed while it was read")

// BackupProof fails unless a partition, as it is listed, is in a file that reads whole. Keep asks for it before each drop.
type BackupProof func(ctx context.Context, p Partition) error

// HasBackup reports whether a backup of the partition has been noted.
func (p Partition) HasBackup() bool { return !p.BackedUpAsOf.IsZero() }

// IsBackedUp reports whether the partition is as it was at the backup that was last noted.
func (p Partition) IsBackedUp() bool { return p.BackedUpAsOf.Equal(p.ChangedAt) }
