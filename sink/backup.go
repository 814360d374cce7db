package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// ErrPartitionChanged says that a partition got or lost rows while it was read for a backup. Another try may succeed.
var ErrPartitionChanged = errors.New("it changed while it was read")

// Backup is all the rows of one partition. Each pass over them starts at the first.
type Backup struct {
	BackupHeader
	Rows Rows
}

// BackupHeader says what a backup holds. Its JSON is part of the format of backup files.
type BackupHeader struct {
	Feed string `json:"feed"`
	// FeedCreatedAt tells warehouses apart. Bucket ids and surrogate keys mean nothing in another.
	FeedCreatedAt time.Time `json:"feed_created_at"`
	Fact          string    `json:"fact"`
	Partition     string    `json:"partition"`
	Start         time.Time `json:"starts_at"`
	End           time.Time `json:"ends_at"`
	ChangedAt     time.Time `json:"changed_at"`
	// Columns begin with the bucket's id.
	Columns []BackupColumn `json:"columns"`
	// Retractions has how often each bucket had been retracted, if ever. Once that differs, its rows here are void.
	Retractions map[int64]int64 `json:"retractions,omitempty"`
}

// BackupColumn is a column of a backup, with its type as a feed file spells it.
type BackupColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Types returns the type of each column.
func (h BackupHeader) Types() ([]schema.Type, error) {
	if len(h.Columns) == 0 || h.Columns[0] != (BackupColumn{bucketIDColumn.Name, bucketIDColumn.Type.String()}) {
		return nil, errors.New("its first column is not " + bucketIDColumn.Name)
	}
	types := make([]schema.Type, len(h.Columns))
	for i, c := range h.Columns {
		var err error
		if types[i], err = parseType(c.Type); err != nil {
			return nil, fmt.Errorf("its column %q has the unknown type %q", c.Name, c.Type)
		}
	}
	return types, nil
}

// BackupFile is where a backup goes.
type BackupFile interface {
	// Write stores a backup where it replaces nothing yet.
	Write(b Backup) error
	// Commit puts what was written in the place of the earlier backup.
	Commit() error
}

// RowCounts is what a backup or a restore did.
type RowCounts struct {
	Rows int64 `json:"rows"`
	// Void are rows of the backup that was read, which were left out because their buckets have been retracted since.
	Void int64 `json:"void_rows"`
	// Lacking are rows that were delivered to the partition, and are in neither the table nor the backup.
	Lacking int64 `json:"lacking_rows"`
}

func (f *Feed) factByTime(name string) (*factStorage, error) {
	for _, s := range f.factStorages() {
		if s.table.Name == name && s.Partition != "" {
			return s, nil
		}
	}
	return nil, fmt.Errorf("feed %s has no fact %s that is partitioned by day or hour", f.Name, name)
}

// CompletePartitions lists a fact's complete partitions that have ever had rows, oldest first. Some may be dropped.
func (f *Feed) CompletePartitions(ctx context.Context, fact string) ([]Partition, error) {
	s, err := f.factByTime(fact)
	if err != nil {
		return nil, err
	}
	return s.complete(ctx, f, s.CompleteAfter, "changed_at IS NOT NULL")
}

func (f *Feed) createdAt(ctx context.Context) (created time.Time, err error) {
	err = f.store.read.one(ctx, "SELECT created_at FROM ctrl_feed_version WHERE feed = ? AND feed_version = 1", args{f.Name}, &created)
	return created, err
}

func (f *Feed) checkWarehouse(ctx context.Context, h BackupHeader) error {
	created, err := f.createdAt(ctx)
	if err == nil && (h.Feed != f.Name || !h.FeedCreatedAt.Equal(created)) {
		return fmt.Errorf("it is a backup of another warehouse, whose bucket ids and surrogate keys are not this one's: feed %s began there at %s, and here at %s",
			h.Feed, h.FeedCreatedAt.Format(time.RFC3339), created.Format(time.RFC3339))
	}
	return err
}

// Backup writes a partition to a file, and holds up nobody while it reads. The file is committed only if the table has
// just the rows that the ledger says. If keep has dropped some, it asks for the earlier backup, which may be nil.
// NoteBackup makes the file count.
func (f *Feed) Backup(ctx context.Context, p Partition, to BackupFile, earlier func() (*Backup, error)) (done RowCounts, err error) {
	s, err := f.factByTime(p.fact)
	if err != nil {
		return done, err
	}
	b := backupWriter{feed: f, storage: s}
	header, err := b.begin(ctx, p)
	if err != nil {
		return done, err
	}
	if b.shares.total().dropped > 0 {
		if b.earlier, err = earlier(); err != nil {
			return done, earlierError(err)
		}
	}
	err = within(ctx, []lane{f.store.lanes.backups}, func() error {
		return to.Write(Backup{header, func(yield func(schema.Row, error) bool) { b.rows(ctx, yield) }})
	})
	if err != nil {
		return done, err
	}
	err = f.store.transact(ctx, patient, func(tx *transaction) error {
		if err := b.confirm(ctx, tx); err != nil {
			return err
		}
		return to.Commit() // under the partition's lock, so that a slow backup cannot replace a later one
	})
	b.done.Lacking = b.shares.total().rows - b.done.Rows
	return b.done, err
}

// backupWriter reads a partition without a lock or a snapshot, and finds out afterwards whether that was enough.
type backupWriter struct {
	feed    *Feed
	storage *factStorage
	earlier *Backup

	partition Partition
	shares    shares
	columns   []dialect.Column
	inTable   int64
	done      RowCounts
}

func (b *backupWriter) begin(ctx context.Context, p Partition) (h BackupHeader, err error) {
	r := b.feed.store.read
	found, err := b.storage.partitions(ctx, r, "starts_at = ?", p.start)
	if err != nil {
		return h, err
	}
	if len(found) == 0 {
		return h, ErrPartitionChanged
	}
	b.partition = found[0]
	if b.shares, err = readShares(ctx, r, p); err != nil {
		return h, err
	}
	if b.columns, err = b.storage.storedColumns(ctx, r); err != nil {
		return h, err
	}
	h = BackupHeader{
		Feed: b.feed.Name, Fact: p.fact, Partition: p.Name, Start: p.start, End: p.end, ChangedAt: b.partition.ChangedAt,
		Retractions: map[int64]int64{},
	}
	for _, c := range b.columns {
		h.Columns = append(h.Columns, BackupColumn{c.Name, c.Type.String()})
	}
	for bucket, s := range b.shares {
		if s.retractions > 0 {
			h.Retractions[bucket] = s.retractions
		}
	}
	h.FeedCreatedAt, err = b.feed.createdAt(ctx)
	return h, err
}

// storedColumns has also those that the feed file no longer fills. The bucket's id comes first.
func (s *factStorage) storedColumns(ctx context.Context, r sqlRunner) ([]dialect.Column, error) {
	columns, err := recordedColumns(ctx, r, s.table.Name)
	columns = slices.DeleteFunc(columns, func(c dialect.Column) bool { return c.Name == bucketIDColumn.Name })
	return append([]dialect.Column{bucketIDColumn}, columns...), err
}

func (b *backupWriter) rows(ctx context.Context, yield func(schema.Row, error) bool) {
	r, p := b.feed.store.read.bulk(), b.partition
	b.inTable, b.done = 0, RowCounts{}
	seen := map[int64]bool{}
	query := "SELECT " + dialect.List(namesOf(b.columns), r.dialect.Quote) + " " + b.storage.inPeriod(r.dialect)
	for row, err := range r.stream(ctx, b.columns, query, p.start, p.end) {
		if !yield(row, err) || err != nil {
			return
		}
		seen[row[0].Int()] = true
		b.inTable++
	}
	if b.done.Rows = b.inTable; b.earlier == nil {
		return
	}
	for row, err := range b.earlier.rowsAs(b.columns) {
		switch {
		case err != nil:
			yield(nil, earlierError(err))
			return
		case seen[row[0].Int()]:
		case b.earlier.isVoid(row[0].Int(), b.shares):
			b.done.Void++
		case !yield(row, nil):
			return
		default:
			b.done.Rows++
		}
	}
}

func earlierError(err error) error {
	return fmt.Errorf("the earlier backup, which alone has the rows that were dropped: %w", err)
}

func (b *backupWriter) confirm(ctx context.Context, tx *transaction) error {
	p, err := b.storage.lockPartition(ctx, tx, b.feed, b.partition, "changed_at = ?", b.partition.ChangedAt)
	if errors.Is(err, errMovedOn) {
		return ErrPartitionChanged
	}
	if err != nil {
		return err
	}
	now, err := readShares(ctx, tx.sqlRunner, p)
	switch total := now.total(); {
	case err != nil:
		return err
	case total != b.shares.total():
		return ErrPartitionChanged
	case b.inTable != total.rows-total.dropped:
		return fmt.Errorf("the table has %d rows of it, but should have %d: somebody else has changed or dropped it, so any earlier backup stays; "+
			"`bucketgate restore %s` puts that back", b.inTable, total.rows-total.dropped, p.Name)
	default:
		return nil
	}
}

func (h BackupHeader) isVoid(bucket int64, now shares) bool {
	return h.Retractions[bucket] != now[bucket].retractions
}

// rowsAs gives a backup's rows the columns that its table has now, which may be more, and wider.
func (b *Backup) rowsAs(columns []dialect.Column) Rows {
	return func(yield func(schema.Row, error) bool) {
		types, err := b.Types()
		places := make([]int, len(types))
		for i := range types {
			if places[i] = slices.Index(namesOf(columns), b.Columns[i].Name); places[i] < 0 || !canStore(columns[places[i]].Type, types[i]) {
				err = fmt.Errorf("%s has no column that holds %q as %s", b.Fact, b.Columns[i].Name, types[i])
			}
		}
		if err != nil {
			yield(nil, err)
			return
		}
		row := make(schema.Row, len(columns))
		for stored, err := range b.Rows {
			for i := 0; err == nil && i < len(stored); i++ {
				to := columns[places[i]].Type
				if row[places[i]] = stored[i]; to != types[i] && !stored[i].IsNull() {
					row[places[i]], err = to.ParseText(types[i].AppendText(nil, stored[i]))
				}
			}
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}
