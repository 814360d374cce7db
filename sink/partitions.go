package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// partitionsAtOnce bounds the locks that one transaction takes to make partitions.
const partitionsAtOnce = 100

// partitionTable lists the periods that facts have had rows in. A row outlasts its partition, and is the lock of
// whoever changes the partition's rows or its shares.
var partitionTable = dialect.Table{Name: "ctrl_partition", PrimaryKey: []string{"table_name", "starts_at"}, Columns: slices.Concat(
	required(nameType, "table_name, partition_name"), required(timestampType, "starts_at, ends_at"), required(wordType, "status"),
	optional(timestampType, "changed_at, backed_up_as_of, kept_until"),
	optional(nameType, "backup_stamp, shared_name"), optional(timestampType, "shared_starts_at, shared_ends_at"),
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

	fact       string
	start, end time.Time
	physical   physicalPartition // without its status
	// backedUpAsOf is what ChangedAt was at the last backup.
	// A backup is due when they differ at all, so a clock that steps back hides no change.
	backedUpAsOf time.Time
}

const (
	// isPartition is the condition on ctrl_partition and ctrl_partition_bucket that key gives values for.
	isPartition  = "table_name = ? AND starts_at = ?"
	anyPartition = "1 = 1"
)

func (p Partition) key(more ...any) args { return append(args{p.fact, p.start}, more...) }

func (p Partition) interval() interval { return interval{p.start, p.end} }

// interval is the times from start up to end.
type interval struct{ start, end time.Time }

// spanning returns the interval from one instant to another, both included.
func spanning(first, last time.Time) interval { return interval{first, last.Add(time.Microsecond)} }

func (i interval) contains(other interval) bool {
	return !other.start.Before(i.start) && !other.end.After(i.end)
}

func (i interval) equal(other interval) bool {
	return i.start.Equal(other.start) && i.end.Equal(other.end)
}

func (i interval) within(other interval) interval {
	return interval{later(i.start, other.start), earliestTime(i.end, other.end)}
}

// cutsBy counts the pieces that are left of an interval once a part is taken out.
func (i interval) cutsBy(part interval) (pieces int) {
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

// partitions reads the fact's rows of ctrl_partition, under the alias p, oldest first.
func (s *factStorage) partitions(ctx context.Context, r sqlRunner, where string, values ...any) ([]Partition, error) {
	all, err := collect(ctx, r, `SELECT table_name, partition_name, starts_at, ends_at, status, changed_at, backed_up_as_of,
		backup_stamp, shared_name, shared_starts_at, shared_ends_at
		FROM ctrl_partition p WHERE table_name = ? AND `+where+" ORDER BY starts_at", append(args{s.table.Name}, values...),
		func(p *Partition) []any {
			return []any{
				&p.fact, &p.Name, &p.start, &p.end, &p.Status, &p.ChangedAt, &p.backedUpAsOf,
				&p.BackupStamp, &p.physical.name, &p.physical.start, &p.physical.end,
			}
		})
	for i := range all {
		p := &all[i]
		if p.physical.shared = p.physical.name != ""; !p.physical.shared {
			p.physical.name, p.physical.interval = p.Name, p.interval()
		}
	}
	return all, err
}

// physicalPartitions lists those that are present or missing, oldest first.
func (s *factStorage) physicalPartitions(ctx context.Context, r sqlRunner) ([]physicalPartition, error) {
	var all []physicalPartition
	var p physicalPartition
	var shares int64
	// 'present' sorts after 'missing'.
	err := r.each(ctx, `SELECT name, starts_at, ends_at, MAX(status), COUNT(shared_name) FROM (
			SELECT `+physicalName+` AS name, COALESCE(shared_starts_at, starts_at) AS starts_at, COALESCE(shared_ends_at, ends_at) AS ends_at, status, shared_name
			FROM ctrl_partition WHERE table_name = ? AND status <> 'dropped'
		) p GROUP BY name, starts_at, ends_at ORDER BY starts_at`, args{s.table.Name}, []any{&p.name, &p.start, &p.end, &p.status, &shares}, func() error {
		p.shared = shares > 0
		all = append(all, p)
		return nil
	})
	return all, err
}

func (s *factStorage) partitionsIn(ctx context.Context, r sqlRunner, i interval) ([]Partition, error) {
	return s.partitions(ctx, r, "ends_at > ? AND starts_at < ?", i.start, i.end)
}

// complete lists the partitions that match, whose period ended at least age ago, and that no loaded bucket may still have rows for.
func (s *factStorage) complete(ctx context.Context, feed *Feed, age time.Duration, where string, values ...any) ([]Partition, error) {
	return s.partitions(ctx, feed.store.read, where+` AND ends_at <= ? AND NOT EXISTS (
		SELECT 1 FROM ctrl_deliverer d JOIN ctrl_bucket_deliverer m ON m.deliverer_id = d.deliverer_id AND m.status IN ('waiting', 'failed')
		JOIN ctrl_bucket b ON b.bucket_id = m.bucket_id
		WHERE d.name = p.table_name AND b.earliest_record < p.ends_at AND b.latest_record >= p.starts_at)`,
		append(values, feed.store.Now().Add(-age))...)
}

// cover makes room for a bucket's rows, in transactions of its own so that the delivery holds no DDL lock.
func (s *factStorage) cover(ctx context.Context, rows staged) error {
	store := rows.feed.store
	if s.Partition == "" || rows.bucket.Rows == 0 {
		return nil
	}
	span := spanning(rows.bucket.Earliest, rows.bucket.Latest)
	known, err := s.partitionsIn(ctx, store.read, span)
	if err != nil || len(known) > 0 && known[0].Status == PartitionPresent && known[0].interval().contains(span) {
		return err
	}
	minutes, err := stagedMinutes(ctx, store.read, rows)
	if err != nil {
		return err
	}
	wanted := make([]interval, len(minutes))
	for i, m := range minutes {
		wanted[i] = spanning(m.first, m.last)
	}
	return s.makeRoom(ctx, store, wanted)
}

// minute is a bucket's rows of one minute.
type minute struct {
	first, last time.Time
	rows        int64
}

// stagedMinutes lists the minutes that a bucket has rows in. Unlike its other periods, they serve in every time zone:
// the bucket may have been loaded under another.
func stagedMinutes(ctx context.Context, r sqlRunner, rows staged) ([]minute, error) {
	eventTime := "s." + r.dialect.Quote(rows.feed.Columns[rows.feed.EventTime].Name)
	return collect(ctx, r, fmt.Sprintf("SELECT MIN(%[1]s), MAX(%[1]s), COUNT(*) FROM %[2]s GROUP BY s.%[3]s ORDER BY 1",
		eventTime, rows.from(), periodColumn(schema.Minute)), nil, func(m *minute) []any { return []any{&m.first, &m.last, &m.rows} })
}

// makeRoom adds the partitions that ordered intervals lack.
func (s *factStorage) makeRoom(ctx context.Context, store *Store, wanted []interval) error {
	wanted, err := s.uncovered(ctx, store.read, wanted)
	for more := len(wanted) > 0; more && err == nil; {
		err = store.transact(ctx, persistent, func(tx *transaction) (err error) {
			more, err = s.add(ctx, tx, calendar{zone: s.zone, now: store.Now()}, wanted)
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("add a partition to %s: %w", s.table.Name, err)
	}
	return nil
}

// uncovered returns those of some ordered intervals that no present partition holds.
func (s *factStorage) uncovered(ctx context.Context, r sqlRunner, wanted []interval) (lacking []interval, err error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	known, err := s.partitionsIn(ctx, r, interval{wanted[0].start, wanted[len(wanted)-1].end})
	for _, want := range wanted {
		for len(known) > 0 && !known[0].end.After(want.start) {
			known = known[1:]
		}
		if len(known) == 0 || known[0].Status != PartitionPresent || !known[0].interval().contains(want) {
			lacking = append(lacking, want)
		}
	}
	return lacking, err
}

// add makes the partitions that ordered intervals lack, and reports whether it has left some for another transaction.
func (s *factStorage) add(ctx context.Context, tx *transaction, c calendar, wanted []interval) (more bool, err error) {
	if err := tx.lock(ctx, ddlLock); err != nil {
		return false, err
	}
	around := interval{c.widest(wanted[0].start).start, c.widest(wanted[len(wanted)-1].end).end}
	known, err := s.partitionsIn(ctx, tx.sqlRunner, around)
	if err != nil {
		return false, err
	}
	physical, err := s.physicalPartitions(ctx, tx.sqlRunner)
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
		place := args{string(PartitionPresent), nil, nil, nil}
		if p.physical.shared {
			place = args{string(PartitionPresent), p.physical.name, p.physical.start, p.physical.end}
		}
		if p.Status == "" {
			fresh = append(fresh, append(place, p.key(p.end, p.Name)...))
			continue
		}
		const again = "UPDATE ctrl_partition SET status = ?, shared_name = ?, shared_starts_at = ?, shared_ends_at = ? WHERE " + isPartition
		if err := tx.exec(ctx, again, append(place, p.key()...)...); err != nil {
			return false, err
		}
	}
	columns := []string{"status", "shared_name", "shared_starts_at", "shared_ends_at", "table_name", "starts_at", "ends_at", "partition_name"}
	return more, tx.insert(ctx, partitionTable.Name, columns, slices.Values(fresh))
}

func (s *factStorage) create(ctx context.Context, tx *transaction, p physicalPartition) error {
	fact := s.table.Name
	statements := tx.dialect.AddFactPartition(fact, p.name, p.start, p.end)
	if p.shared && tx.dialect.Traits().IndexesPartitions { // other databases have this index on the whole fact
		byTime := builtIndex{table: fact, index: "bg_" + fact + "_time", partition: p.name}
		index, err := tx.dialect.CreateIndex(s.table, p.name, dialect.FactIndex{Name: byTime.name(), Columns: []string{s.eventTime}})
		if err != nil {
			return err
		}
		statements = append(statements, index...)
	}
	if err := tx.execAll(ctx, statements); err != nil {
		return err
	}
	return forgetIndexes(ctx, tx, fact, p) // of an earlier partition of this name
}
