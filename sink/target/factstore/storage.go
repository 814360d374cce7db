// Package factstore looks after where a fact's rows lie: its partitions by time or by hash, their indexes, and which
// bucket has rows in which. It does not know what the rows hold.
package factstore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

// Storage is where a fact's rows lie: its partitions, by time or by hash, and its indexes.
type Storage struct {
	schema.FactStorage
	Table     dialect.Table
	eventTime string
	zone      *time.Location
}

// New adds to a table that has all its columns how it is stored.
func New(d dialect.Dialect, feed *schema.Feed, spec schema.FactStorage, t *dialect.Table) *Storage {
	columnOf := func(name string) *dialect.Column { return &t.Columns[slices.Index(layout.Names(t.Columns), name)] }
	// A key's meaning cannot change, which keeps a table from being partitioned anew.
	eventTime := columnOf(feed.Columns[feed.EventTime].Name)
	switch {
	case spec.Partition != "":
		if eventTime.Meaning += ", partitioned"; d.Traits().PartitionsFacts {
			t.ByTime = eventTime.Name
		}
	case spec.Hash == nil:
	case d.Splitter == nil:
		t.Spread = spec.Hash.Column
	default:
		eventTime.Meaning += fmt.Sprintf(", partitioned by the hash of %s %s", spec.Hash.Column, columnOf(spec.Hash.Column).Type)
		t.ByHash = dialect.Hash{Column: *columnOf(spec.Hash.Column), Count: spec.Hash.Count}
	}
	t.FactIndexes = factIndexes(d, *t, spec, eventTime.Name)
	return &Storage{FactStorage: spec, Table: *t, eventTime: eventTime.Name, zone: feed.Zone}
}

// Insert runs the statement that writes a bucket's facts, and notes what the partitions need to know of it.
func (s *Storage) Insert(ctx context.Context, tx *sqldb.Tx, rows target.Staged, statement string) (err error) {
	if s.Table.ByHash.Count > 0 {
		if statement, err = s.mirrored(ctx, tx, rows.Feed, statement); err != nil {
			return err
		}
		if s.Hash.GrowAbove > 0 {
			return s.insertTimed(ctx, tx, statement)
		}
	}
	inserted, err := tx.Bulk().Change(ctx, statement)
	if err != nil || s.Partition == "" {
		return err
	}
	return s.recordShares(ctx, tx, rows, inserted)
}

// InPeriod spells the fact's rows of an interval, whose start and end are the markers.
func (s *Storage) InPeriod(d dialect.Dialect) string {
	return fmt.Sprintf("FROM %s WHERE %[2]s >= ? AND %[2]s < ?", d.Table(s.Table.Name), d.Quote(s.eventTime))
}

var backupFolderTable = dialect.Table{Name: "ctrl_backup_folder", PrimaryKey: []string{"feed"}, Columns: slices.Concat(
	layout.Required(layout.Name, "feed"), layout.Required(layout.Word, "folder_id"), layout.Required(layout.Note, "path"),
)}

// Tables are the control tables that this package keeps.
var Tables = []dialect.Table{partitionTable, backupFolderTable, shareTable, indexTable, insertTimeTable, splitTable}
