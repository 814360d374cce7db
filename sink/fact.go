package sink

import (
	"context"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

type fact struct {
	dialect    dialect.Dialect
	table      dialect.Table
	copied     []string // the columns that come straight from staging
	dimensions factDimensions
	storage    *factStorage
}

func newFact(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) target {
	spec := deliverer.Fact
	eventTime := dialect.Column{
		Name: feed.Columns[feed.EventTime].Name, Type: timestampType, NotNull: true,
		Meaning: fmt.Sprintf("%sthe event time of a %s", keyPrefix, deliverer.Grain),
	}
	f := &fact{dialect: d, table: dialect.Table{Name: deliverer.Name, Spread: eventTime.Name}}
	f.table.Columns = slices.Concat([]dialect.Column{bucketIDColumn, eventTime}, plainColumns(spec.Columns))
	f.copied = namesOf(f.table.Columns)
	dimensions, joined := newFactDimensions(d, feed, spec.Dimensions)
	f.dimensions, f.table.Columns = dimensions, append(f.table.Columns, joined...)
	f.storage = newFactStorage(d, feed, spec.FactStorage, &f.table)
	return f
}

func (f *fact) tables() []table { return append(f.dimensions.tables(), table{Table: f.table}) }

func (f *fact) prepare(ctx context.Context, rows staged) error { return f.storage.cover(ctx, rows) }

func (f *fact) write(ctx context.Context, tx *transaction, rows staged) error {
	d := f.dialect
	join, err := f.dimensions.join(ctx, tx, rows)
	if err != nil {
		return err
	}
	columns, values := dialect.List(f.copied, d.Quote)+join.columns, qualified(d, "s", f.copied)+join.values
	return f.storage.insert(ctx, tx, rows, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s", d.Table(f.table.Name), columns, values, join.from))
}

func (f *fact) verify(ctx context.Context, r sqlRunner, deliverer int64) ([]string, error) {
	mismatches, err := f.dimensions.verify(ctx, r, deliverer)
	if err != nil {
		return nil, err
	}
	miscounted, err := verifyCounts(ctx, r, f.table.Name, deliverer)
	return append(mismatches, miscounted...), err
}

// verifyCounts counts a table's rows of each bucket, and those of all the buckets that the log has forgotten, in one snapshot.
// Those that keep has dropped count as found.
func verifyCounts(ctx context.Context, r sqlRunner, table string, deliverer int64) (mismatches []string, err error) {
	var bucket, delivered, found int64
	err = r.each(ctx, fmt.Sprintf(`SELECT bucket_id, SUM(delivered), SUM(found) FROM (
			SELECT bucket_id, %[4]s AS delivered, 0 AS found FROM ctrl_bucket_deliverer WHERE deliverer_id = %[1]d
			UNION ALL SELECT 0, row_count, 0 FROM ctrl_deliverer WHERE deliverer_id = %[1]d
			UNION ALL SELECT 0, -%[4]s, 0 FROM ctrl_bucket_deliverer WHERE deliverer_id = %[1]d
			UNION ALL SELECT CASE WHEN t.bucket_id > f.pruned_bucket_id THEN t.bucket_id ELSE 0 END, 0, t.found
				FROM (SELECT bucket_id, COUNT(*) AS found FROM %[2]s GROUP BY bucket_id UNION ALL %[3]s) t, ctrl_feed f, ctrl_deliverer d
				WHERE d.deliverer_id = %[1]d AND f.feed = d.feed
		) counts GROUP BY bucket_id HAVING SUM(delivered) <> SUM(found) ORDER BY bucket_id`, deliverer, r.dialect.Table(table), droppedShares(table), heldRows),
		nil, []any{&bucket, &delivered, &found}, func() error {
			of := fmt.Sprintf("bucket %d", bucket)
			if bucket == 0 {
				of = "buckets older than the log"
			}
			mismatches = append(mismatches, fmt.Sprintf("%s has %d rows of %s, but %d were delivered", table, found, of, delivered))
			return nil
		})
	return mismatches, err
}

// retract reads only the partitions that the bucket has rows in, or else goes by the index on its id.
func (f *fact) retract(ctx context.Context, tx *transaction, feed *Feed, b Bucket) (residue, error) {
	left := f.dimensions.residue()
	if f.storage.Partition != "" {
		return left, f.storage.retractShares(ctx, tx, feed, b.ID)
	}
	return left, tx.bulk().exec(ctx, "DELETE FROM "+f.dialect.Table(f.table.Name)+" WHERE bucket_id = ?", b.ID)
}

func (f *fact) prune(ctx context.Context, tx *transaction, bucket int64) error {
	return f.dimensions.prune(ctx, tx, bucket)
}
