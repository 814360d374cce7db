// Package fact is the kind of deliverer that writes one row for each staged row, with the keys of its dimensions.
// The packages below it store the rows: timepart and hashpart keep partitions, index keeps indexes, and rowcount
// counts each bucket's rows.
package fact

import (
	"context"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/feedfile"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
	"github.com/bucketgate/bucketgate/sink/target/dimension"
	"github.com/bucketgate/bucketgate/sink/target/fact/hashpart"
	"github.com/bucketgate/bucketgate/sink/target/fact/index"
	"github.com/bucketgate/bucketgate/sink/target/fact/rowcount"
	"github.com/bucketgate/bucketgate/sink/target/fact/timepart"
)

// Kind is the fact deliverer.
var Kind = target.Kind{
	Keys: feedfile.Fact,
	New: func(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) target.Target {
		return newFact(d, feed, deliverer)
	},
	ControlTables: slices.Concat(timepart.Tables, rowcount.Tables, index.Tables, hashpart.Tables),
}

var _ interface {
	target.TableOwner
	target.Backfiller
	target.Preparer
	target.Ordered
	target.Verifier
	target.Pruner
	target.Grower
	timepart.Owner
} = (*fact)(nil)

type fact struct {
	dialect    dialect.Dialect
	table      dialect.Table
	copied     []string // the columns that come straight from staging
	dimensions dimension.Joined

	// At most one of these is set.
	byTime *timepart.Table
	byHash *hashpart.Table
}

func newFact(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) *fact {
	spec := *deliverer.Storage
	eventTime := dialect.Column{
		Name: feed.Columns[feed.EventTime].Name, Type: layout.Timestamp, NotNull: true,
		Meaning: fmt.Sprintf("%sthe event time of a %s", layout.KeyPrefix, deliverer.Grain),
	}
	own := slices.Concat([]dialect.Column{layout.BucketID, eventTime}, layout.Plain(deliverer.Spec.Reads()))
	dimensions, joined := dimension.NewJoined(d, feed, deliverer.Joined)
	table := dialect.Table{Name: deliverer.Name, Spread: eventTime.Name, Columns: slices.Concat(own, joined)}
	partition(d, &table, spec, eventTime.Name)
	table.FactIndexes = index.For(d, table, spec, eventTime.Name)

	f := &fact{dialect: d, table: table, copied: layout.Names(own), dimensions: dimensions}
	switch {
	case spec.Partition != "":
		f.byTime = timepart.New(feed, table, spec)
	case table.ByHash.Count > 0:
		f.byHash = hashpart.New(table, *spec.Hash)
	}
	return f
}

// partition sets how a table is partitioned, as far as the database can do it. The method is also written into the
// meaning of the event time, a key. Since a key's meaning cannot change, migrate then refuses another method.
func partition(d dialect.Dialect, t *dialect.Table, spec schema.FactStorage, eventTime string) {
	column := func(name string) *dialect.Column { return &t.Columns[slices.Index(layout.Names(t.Columns), name)] }
	switch {
	case spec.Partition != "":
		column(eventTime).Meaning += ", partitioned"
		if d.Traits().PartitionsFacts {
			t.ByTime = eventTime
		}
	case spec.Hash == nil:
	case d.Splitter == nil:
		t.Spread = spec.Hash.Column
	default:
		hashed := column(spec.Hash.Column)
		column(eventTime).Meaning += fmt.Sprintf(", partitioned by the hash of %s %s", hashed.Name, hashed.Type)
		t.ByHash = dialect.Hash{Column: *hashed, Count: spec.Hash.Count}
	}
}

func (f *fact) Tables() []layout.Table {
	return append(f.dimensions.Tables(), layout.Table{Table: f.table})
}

func (f *fact) Backfill(ctx context.Context, catalog sqldb.Runner, history target.History) ([]string, error) {
	return f.dimensions.Backfill(ctx, catalog, history)
}

func (f *fact) TimePartitions() *timepart.Table { return f.byTime }

func (f *fact) Growth() (table dialect.Table, rowForRow bool) { return f.table, true }

func (f *fact) KeepsOrder() bool { return f.dimensions.DependOnOrder() }

func (f *fact) Prepare(ctx context.Context, rows target.Staged) error {
	if f.byTime == nil {
		return nil
	}
	return f.byTime.Prepare(ctx, rows)
}

func (f *fact) Write(ctx context.Context, tx *sqldb.Tx, rows target.Staged) error {
	d := f.dialect
	join, err := f.dimensions.Join(ctx, tx, rows)
	if err != nil {
		return err
	}
	columns, values := dialect.List(f.copied, d.Quote)+join.Columns, layout.Qualified(d, "s", f.copied)+join.Values
	insert := fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s", d.Table(f.table.Name), columns, values, join.From)
	switch {
	case f.byTime != nil:
		return f.byTime.Insert(ctx, tx, rows, insert)
	case f.byHash != nil:
		return f.byHash.Insert(ctx, tx, rows.Feed, insert)
	default:
		return tx.Bulk().Exec(ctx, insert)
	}
}

// Retract reads only the time partitions that the bucket has rows in. Other facts have an index on bucket_id.
func (f *fact) Retract(ctx context.Context, tx *sqldb.Tx, feed *control.Feed, b bucketlog.Bucket) (string, error) {
	residue := f.dimensions.Residue()
	if f.byTime != nil {
		return residue, f.byTime.Retract(ctx, tx, feed, b.ID)
	}
	return residue, tx.Bulk().Exec(ctx, "DELETE FROM "+f.dialect.Table(f.table.Name)+" WHERE bucket_id = ?", b.ID)
}

func (f *fact) Verify(ctx context.Context, r sqldb.Runner, deliverer int64) ([]string, error) {
	mismatches, err := f.dimensions.Verify(ctx, r, deliverer)
	if err != nil {
		return nil, err
	}
	miscounted, err := rowcount.Verify(ctx, r, f.table.Name, deliverer)
	return append(mismatches, miscounted...), err
}

func (f *fact) Prune(ctx context.Context, tx *sqldb.Tx, lastBucket int64) error {
	return f.dimensions.Prune(ctx, tx, lastBucket)
}
