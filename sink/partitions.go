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
)}

// PartitionStatus says whether a fact's partition is there.
type PartitionStatus string

// The statuses. A row for a partition that is not present makes it again.
const (
	PartitionPresent PartitionStatus = "present"
	PartitionDropped PartitionStatus = "dropped" // by keep
	PartitionMissing PartitionStatus = "missing" // somebody else has dropped or detached it
)

// Partition is a fact's rows of one day or hour. Where facts are not partitioned, it is only that.
type Partition struct {
	Name      string
	Status    PartitionStatus
	ChangedAt time.Time // by the last delivery or retraction

	fact       string
	start, end time.Time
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

// partitions reads the fact's rows of ctrl_partition, under the alias p, oldest first.
func (s *factStorage) partitions(ctx context.Context, r sqlRunner, where string, values ...any) ([]Partition, error) {
	return collect(ctx, r, `SELECT table_name, partition_name, starts_at, ends_at, status, changed_at, backed_up_as_of
		FROM ctrl_partition p WHERE table_name = ? AND `+where+" ORDER BY starts_at", append(args{s.table.Name}, values...),
		func(p *Partition) []any {
			return []any{&p.fact, &p.Name, &p.start, &p.end, &p.Status, &p.ChangedAt, &p.backedUpAsOf}
		})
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
	absent, err := s.absent(ctx, store.read, wanted)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(absent, partitionsAtOnce) {
		if err := store.transact(ctx, persistent, func(tx *transaction) error { return s.add(ctx, tx, chunk) }); err != nil {
			return fmt.Errorf("add a partition to %s: %w", s.table.Name, err)
		}
	}
	return nil
}

// absent returns the partitions that ordered intervals need and that are not present. One that never was has no status,
// and is less than a whole period only next to partitions made under another period or time zone.
func (s *factStorage) absent(ctx context.Context, r sqlRunner, wanted []interval) (absent []Partition, err error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	from, _ := s.Partition.Bounds(wanted[0].start, s.zone)
	_, until := s.Partition.Bounds(wanted[len(wanted)-1].end, s.zone)
	known, err := s.partitionsIn(ctx, r, interval{from, until})
	covered := from // the end of the last partition passed
	for _, want := range wanted {
		for at := later(want.start, covered); at.Before(want.end); at = covered {
			for len(known) > 0 && !known[0].end.After(at) {
				covered, known = later(covered, known[0].end), known[1:]
			}
			p := Partition{fact: s.table.Name}
			if len(known) > 0 && !known[0].start.After(at) {
				p = known[0]
			} else {
				p.start, p.end = s.Partition.Bounds(at, s.zone)
				if p.start = later(p.start, covered); len(known) > 0 && known[0].start.Before(p.end) {
					p.end = known[0].start
				}
				p.Name = s.partitionName(p.interval())
			}
			if covered = p.end; p.Status != PartitionPresent {
				absent = append(absent, p)
			}
		}
	}
	return absent, err
}

func (s *factStorage) add(ctx context.Context, tx *transaction, partitions []Partition) error {
	if err := tx.lock(ctx, ddlLock); err != nil {
		return err
	}
	wanted := make([]interval, len(partitions))
	for i, p := range partitions {
		wanted[i] = p.interval()
	}
	absent, err := s.absent(ctx, tx.sqlRunner, wanted)
	if err != nil {
		return err
	}
	for _, p := range absent {
		record, values := "UPDATE ctrl_partition SET status = 'present' WHERE "+isPartition, p.key()
		if p.Status == "" {
			record = "INSERT INTO ctrl_partition (table_name, starts_at, ends_at, partition_name, status) VALUES (?, ?, ?, ?, 'present')"
			values = p.key(p.end, p.Name)
		}
		if err := tx.exec(ctx, record, values...); err != nil {
			return err
		}
		if err := tx.execAll(ctx, tx.dialect.AddFactPartition(p.fact, p.Name, p.start, p.end)); err != nil {
			return err
		}
		// Those went with an earlier partition of this name.
		if err := tx.exec(ctx, "DELETE FROM ctrl_index WHERE table_name = ? AND partition_name = ?", p.fact, p.Name); err != nil {
			return err
		}
	}
	return nil
}

// partitionName calls a whole day by its local date, and anything else by its start in UTC, since local hours repeat.
func (s *factStorage) partitionName(i interval) string {
	if start, end := schema.Day.Bounds(i.start, s.zone); start.Equal(i.start) && end.Equal(i.end) {
		return s.table.Name + i.start.In(s.zone).Format("_20060102")
	}
	return s.table.Name + i.start.UTC().Format("_20060102t1504z")
}
