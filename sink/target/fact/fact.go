// Package fact writes a row for each staged row, with the keys of its dimensions. Package factstore has the partitions.
package fact

import (
	"context"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
	"github.com/bucketgate/bucketgate/sink/target/dimension"
	"github.com/bucketgate/bucketgate/sink/target/factstore"
)

type Target struct {
	dialect    dialect.Dialect
	Table      dialect.Table
	copied     []string // the columns that come straight from staging
	dimensions dimension.Joined
	storage    *factstore.Storage
}

// New returns the target of a fact deliverer.
func New(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) target.Target {
	return newFact(d, feed, deliverer)
}

func newFact(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) *Target {
	spec := deliverer.Fact
	eventTime := dialect.Column{
		Name: feed.Columns[feed.EventTime].Name, Type: layout.Timestamp, NotNull: true,
		Meaning: fmt.Sprintf("%sthe event time of a %s", layout.KeyPrefix, deliverer.Grain),
	}
	f := &Target{dialect: d, Table: dialect.Table{Name: deliverer.Name, Spread: eventTime.Name}}
	f.Table.Columns = slices.Concat([]dialect.Column{layout.BucketID, eventTime}, layout.Plain(spec.Columns))
	f.copied = layout.Names(f.Table.Columns)
	dimensions, joined := dimension.NewJoined(d, feed, spec.Dimensions)
	f.dimensions, f.Table.Columns = dimensions, append(f.Table.Columns, joined...)
	f.storage = factstore.New(d, feed, spec.FactStorage, &f.Table)
	return f
}

func (f *Target) Tables() []layout.Table {
	return append(f.dimensions.Tables(), layout.Table{Table: f.Table})
}

func (f *Target) Prepare(ctx context.Context, rows target.Staged) error {
	return f.storage.Cover(ctx, rows)
}

func (f *Target) Write(ctx context.Context, tx *sqldb.Tx, rows target.Staged) error {
	d := f.dialect
	join, err := f.dimensions.Join(ctx, tx, rows)
	if err != nil {
		return err
	}
	columns, values := dialect.List(f.copied, d.Quote)+join.Columns, layout.Qualified(d, "s", f.copied)+join.Values
	return f.storage.Insert(ctx, tx, rows, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s", d.Table(f.Table.Name), columns, values, join.From))
}

func (f *Target) Verify(ctx context.Context, r sqldb.Runner, deliverer int64) ([]string, error) {
	mismatches, err := f.dimensions.Verify(ctx, r, deliverer)
	if err != nil {
		return nil, err
	}
	miscounted, err := factstore.VerifyCounts(ctx, r, f.Table.Name, deliverer)
	return append(mismatches, miscounted...), err
}

// Retract reads only the partitions that the bucket has rows in, or else goes by the index on its id.
func (f *Target) Retract(ctx context.Context, tx *sqldb.Tx, feed *control.Feed, b bucketlog.Bucket) (target.Residue, error) {
	left := f.dimensions.Residue()
	if f.storage.Partition != "" {
		return left, f.storage.RetractShares(ctx, tx, feed, b.ID)
	}
	return left, tx.Bulk().Exec(ctx, "DELETE FROM "+f.dialect.Table(f.Table.Name)+" WHERE bucket_id = ?", b.ID)
}

func (f *Target) Prune(ctx context.Context, tx *sqldb.Tx, bucket int64) error {
	return f.dimensions.Prune(ctx, tx, bucket)
}
