// Package backup reads a fact's partition for a backup, checks a backup against the ledger, and restores one. Its
// caller has the files.
package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target/fact"
	"github.com/bucketgate/bucketgate/sink/target/factstore"
)

// Backup is all the rows of one partition. Each pass over them starts at the first.
type Backup struct {
	Header
	Rows sqldb.Rows
}

// Header says what a backup holds. Its JSON is part of the format of backup files.
type Header struct {
	Feed string `json:"feed"`
	// FeedCreatedAt tells warehouses apart. Bucket ids and surrogate keys mean nothing in another.
	FeedCreatedAt time.Time `json:"feed_created_at"`
	Fact          string    `json:"fact"`
	Partition     string    `json:"partition"`
	Start         time.Time `json:"starts_at"`
	End           time.Time `json:"ends_at"`
	ChangedAt     time.Time `json:"changed_at"`
	// Columns begin with the bucket's id.
	Columns []Column `json:"columns"`
	// Retractions has how often each bucket had been retracted, if ever. Once that differs, its rows here are void.
	Retractions map[int64]int64 `json:"retractions,omitempty"`
}

// Column is a column of a backup, with its type as a feed file spells it.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Types returns the type of each column.
func (h Header) Types() ([]value.Type, error) {
	if len(h.Columns) == 0 || h.Columns[0] != (Column{layout.BucketID.Name, layout.BucketID.Type.String()}) {
		return nil, errors.New("its first column is not " + layout.BucketID.Name)
	}
	types := make([]value.Type, len(h.Columns))
	for i, c := range h.Columns {
		var err error
		if types[i], err = layout.ParseType(c.Type); err != nil {
			return nil, fmt.Errorf("its column %q has the unknown type %q", c.Name, c.Type)
		}
	}
	return types, nil
}

// File is where a backup goes.
type File interface {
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

func factByTime(f *control.Feed, name string) (*factstore.Storage, error) {
	for _, s := range fact.Storages(f) {
		if s.Table.Name == name && s.Partition != "" {
			return s, nil
		}
	}
	return nil, fmt.Errorf("feed %s has no fact %s that is partitioned by day or hour", f.Name, name)
}

// CompletePartitions lists a fact's complete partitions that have ever had rows, oldest first. Some may be dropped.
func CompletePartitions(ctx context.Context, f *control.Feed, fact string) ([]factstore.Partition, error) {
	s, err := factByTime(f, fact)
	if err != nil {
		return nil, err
	}
	return s.Complete(ctx, f, s.CompleteAfter, "changed_at IS NOT NULL")
}

func createdAt(ctx context.Context, f *control.Feed) (created time.Time, err error) {
	err = f.Store.Read.One(ctx, "SELECT created_at FROM ctrl_feed_version WHERE feed = ? AND feed_version = 1", sqldb.Args{f.Name}, &created)
	return created, err
}

func checkWarehouse(ctx context.Context, f *control.Feed, h Header) error {
	created, err := createdAt(ctx, f)
	if err == nil && (h.Feed != f.Name || !h.FeedCreatedAt.Equal(created)) {
		return fmt.Errorf("it is a backup of another warehouse, whose bucket ids and surrogate keys are not this one's: feed %s began there at %s, and here at %s",
			h.Feed, h.FeedCreatedAt.Format(time.RFC3339), created.Format(time.RFC3339))
	}
	return err
}

// Write writes a partition to a file, and holds up nobody while it reads. The file is committed only if the table has
// just the rows that the ledger says. If keep has dropped some, it asks for the earlier backup, which may be nil.
// NoteBackup makes the file count.
func Write(ctx context.Context, f *control.Feed, p factstore.Partition, to File, earlier func() (*Backup, error)) (done RowCounts, err error) {
	s, err := factByTime(f, p.Fact)
	if err != nil {
		return done, err
	}
	b := writer{feed: f, storage: s}
	header, err := b.begin(ctx, p)
	if err != nil {
		return done, err
	}
	if b.shares.Total().Dropped > 0 {
		if b.earlier, err = earlier(); err != nil {
			return done, earlierError(err)
		}
	}
	err = f.Store.AsBackup(ctx, func() error {
		return to.Write(Backup{header, func(yield func(value.Row, error) bool) { b.rows(ctx, yield) }})
	})
	if err != nil {
		return done, err
	}
	err = f.Store.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error {
		if err := b.confirm(ctx, tx); err != nil {
			return err
		}
		return to.Commit() // under the partition's lock, so that a slow backup cannot replace a later one
	})
	b.done.Lacking = b.shares.Total().Rows - b.done.Rows
	return b.done, err
}

// writer reads a partition without a lock or a snapshot, and finds out afterwards whether that was enough.
type writer struct {
	feed    *control.Feed
	storage *factstore.Storage
	earlier *Backup

	partition factstore.Partition
	shares    factstore.Shares
	columns   []dialect.Column
	inTable   int64
	done      RowCounts
}

func (b *writer) begin(ctx context.Context, p factstore.Partition) (h Header, err error) {
	r := b.feed.Store.Read
	found, err := b.storage.Partitions(ctx, r, "starts_at = ?", p.Start)
	if err != nil {
		return h, err
	}
	if len(found) == 0 {
		return h, factstore.ErrPartitionChanged
	}
	b.partition = found[0]
	if b.shares, err = factstore.ReadShares(ctx, r, p); err != nil {
		return h, err
	}
	if b.columns, err = storedColumns(ctx, b.storage, r); err != nil {
		return h, err
	}
	h = Header{
		Feed: b.feed.Name, Fact: p.Fact, Partition: p.Name, Start: p.Start, End: p.End, ChangedAt: b.partition.ChangedAt,
		Retractions: map[int64]int64{},
	}
	for _, c := range b.columns {
		h.Columns = append(h.Columns, Column{c.Name, c.Type.String()})
	}
	for bucket, s := range b.shares {
		if s.Retractions > 0 {
			h.Retractions[bucket] = s.Retractions
		}
	}
	h.FeedCreatedAt, err = createdAt(ctx, b.feed)
	return h, err
}

// storedColumns has also those that the feed file no longer fills. The bucket's id comes first.
func storedColumns(ctx context.Context, s *factstore.Storage, r sqldb.Runner) ([]dialect.Column, error) {
	columns, err := control.RecordedColumns(ctx, r, s.Table.Name)
	columns = slices.DeleteFunc(columns, func(c dialect.Column) bool { return c.Name == layout.BucketID.Name })
	return append([]dialect.Column{layout.BucketID}, columns...), err
}

func (b *writer) rows(ctx context.Context, yield func(value.Row, error) bool) {
	r, p := b.feed.Store.Read.Bulk(), b.partition
	b.inTable, b.done = 0, RowCounts{}
	seen := map[int64]bool{}
	query := "SELECT " + dialect.List(layout.Names(b.columns), r.Dialect.Quote) + " " + b.storage.InPeriod(r.Dialect)
	for row, err := range r.Stream(ctx, b.columns, query, p.Start, p.End) {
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

func (b *writer) confirm(ctx context.Context, tx *sqldb.Tx) error {
	p, err := b.storage.LockPartition(ctx, tx, b.feed, b.partition, "changed_at = ?", b.partition.ChangedAt)
	if errors.Is(err, factstore.ErrMovedOn) {
		return factstore.ErrPartitionChanged
	}
	if err != nil {
		return err
	}
	now, err := factstore.ReadShares(ctx, tx.Runner, p)
	switch total := now.Total(); {
	case err != nil:
		return err
	case total != b.shares.Total():
		return factstore.ErrPartitionChanged
	case b.inTable != total.Rows-total.Dropped:
		return fmt.Errorf("the table has %d rows of it, but should have %d: somebody else has changed or dropped it, so any earlier backup stays; "+
			"`bucketgate restore %s` puts that back", b.inTable, total.Rows-total.Dropped, p.Name)
	default:
		return nil
	}
}

func (h Header) isVoid(bucket int64, now factstore.Shares) bool {
	return h.Retractions[bucket] != now[bucket].Retractions
}

// rowsAs gives a backup's rows the columns that its table has now, which may be more, and wider.
func (b *Backup) rowsAs(columns []dialect.Column) sqldb.Rows {
	return func(yield func(value.Row, error) bool) {
		types, err := b.Types()
		places := make([]int, len(types))
		for i := range types {
			if places[i] = slices.Index(layout.Names(columns), b.Columns[i].Name); places[i] < 0 || !layout.CanStore(columns[places[i]].Type, types[i]) {
				err = fmt.Errorf("%s has no column that holds %q as %s", b.Fact, b.Columns[i].Name, types[i])
			}
		}
		if err != nil {
			yield(nil, err)
			return
		}
		row := make(value.Row, len(columns))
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
