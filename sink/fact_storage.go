package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// factStorage is where a fact's rows lie: its partitions, by time or by hash, and its indexes.
type factStorage struct {
	schema.FactStorage
	table     dialect.Table
	eventTime string
	zone      *time.Location
}

// newFactStorage adds to a table that has all its columns how it is stored.
func newFactStorage(d dialect.Dialect, feed *schema.Feed, spec schema.FactStorage, t *dialect.Table) *factStorage {
	columnOf := func(name string) *dialect.Column { return &t.Columns[slices.Index(namesOf(t.Columns), name)] }
	// A key's meaning cannot change, which keeps a table from being partitioned anew.
	eventTime := columnOf(feed.Columns[feed.EventTime].Name)
	switch {
	case spec.Partition != "":
		if eventTime.Meaning += ", partitioned"; d.Traits().PartitionsFacts {
			t.ByTime = eventTime.Name
		}
	case spec.Hash == nil:
	case d.Splitter() == nil:
		t.Spread = spec.Hash.Column
	default:
		eventTime.Meaning += fmt.Sprintf(", partitioned by the hash of %s %s", spec.Hash.Column, columnOf(spec.Hash.Column).Type)
		t.ByHash = dialect.Hash{Column: *columnOf(spec.Hash.Column), Count: spec.Hash.Count}
	}
	t.FactIndexes = factIndexes(d, *t, spec, eventTime.Name)
	return &factStorage{FactStorage: spec, table: *t, eventTime: eventTime.Name, zone: feed.Zone}
}

// insert runs the statement that writes a bucket's facts, and notes what the partitions need to know of it.
func (s *factStorage) insert(ctx context.Context, tx *transaction, rows staged, statement string) (err error) {
	if s.table.ByHash.Count > 0 {
		if statement, err = s.mirrored(ctx, tx, rows.feed, statement); err != nil {
			return err
		}
		if s.Hash.GrowAbove > 0 {
			return s.insertTimed(ctx, tx, statement)
		}
	}
	inserted, err := tx.bulk().change(ctx, statement)
	if err != nil || s.Partition == "" {
		return err
	}
	return s.recordShares(ctx, tx, rows, inserted)
}

// inPeriod spells the fact's rows of an interval, whose start and end are the markers.
func (s *factStorage) inPeriod(d dialect.Dialect) string {
	return fmt.Sprintf("FROM %s WHERE %[2]s >= ? AND %[2]s < ?", d.Table(s.table.Name), d.Quote(s.eventTime))
}
