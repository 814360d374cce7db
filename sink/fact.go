package sink

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

type fact struct {
	dialect    dialect.Dialect
	table      dialect.Table
	copied     []string // the columns that come straight from staging
	dimensions []dimension
	partitions *factPartitions // nil if the table has none
}

func newFact(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) target {
	spec := deliverer.Fact
	eventTime := dialect.Column{
		Name: feed.Columns[feed.EventTime].Name, Type: timestampType, NotNull: true,
		Meaning: fmt.Sprintf("%sthe event time of a %s", keyPrefix, deliverer.Grain),
	}
	f := &fact{dialect: d, table: dialect.Table{Name: deliverer.Name, Spread: eventTime.Name}}
	if spec.Partition != "" && d.Traits().PartitionsFacts {
		eventTime.Meaning += ", partitioned"
		f.table.ByTime = eventTime.Name
		f.partitions = &factPartitions{table: deliverer.Name, period: spec.Partition, zone: feed.Zone}
	}
	f.table.Columns = slices.Concat([]dialect.Column{bucketIDColumn, eventTime}, plainColumns(spec.Columns))
	f.copied = namesOf(f.table.Columns)
	for _, spec := range spec.Dimensions {
		f.dimensions = append(f.dimensions, newDimension(d, spec, eventTime.Name))
		f.table.Columns = append(f.table.Columns, dialect.Column{Name: spec.Surrogate, Type: numberType, Meaning: "a member of " + spec.Name})
	}
	// Every delivery locks dimensions in the order of their names, so that none can deadlock.
	slices.SortFunc(f.dimensions, func(a, b dimension) int { return cmp.Compare(a.Name, b.Name) })
	return f
}

func (f *fact) tables() []table {
	var tables []table
	for _, dim := range f.dimensions {
		tables = append(tables, dim.table)
	}
	return append(tables, table{Table: f.table})
}

func (f *fact) prepare(ctx context.Context, rows staged) error {
	if f.partitions == nil || rows.bucket.Rows == 0 {
		return nil
	}
	return f.partitions.cover(ctx, rows)
}

func (f *fact) write(ctx context.Context, tx *transaction, rows staged) error {
	d := f.dialect
	columns, values := dialect.List(f.copied, d.Quote), qualified(d, "s", f.copied)
	var joins strings.Builder
	for i, dim := range f.dimensions {
		if err := dim.merge(ctx, tx, rows); err != nil {
			return fmt.Errorf("%s: %w", dim.Name, err)
		}
		alias := fmt.Sprintf("d%d", i)
		columns += ", " + d.Quote(dim.Surrogate)
		values += fmt.Sprintf(", COALESCE(%s.%s, %d)", alias, d.Quote(dim.Surrogate), unknownMember)
		fmt.Fprintf(&joins, " LEFT JOIN %s %s ON %s", d.Table(dim.Name), alias, dim.sameKey(alias, "s"))
	}
	return tx.bulk().exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s%s", d.Table(f.table.Name), columns, values, rows.from(), &joins))
}

// verify counts each bucket's facts, and those of all the buckets that the log has forgotten, in one snapshot.
func (f *fact) verify(ctx context.Context, r sqlRunner, deliverer int64) ([]string, error) {
	var mismatches []string
	var bucket, delivered, found int64
	err := r.each(ctx, fmt.Sprintf(`SELECT bucket_id, SUM(delivered), SUM(found) FROM (
			SELECT bucket_id, row_count AS delivered, 0 AS found FROM ctrl_bucket_deliverer WHERE deliverer_id = %[1]d AND status = 'done'
			UNION ALL SELECT 0, row_count, 0 FROM ctrl_deliverer WHERE deliverer_id = %[1]d
			UNION ALL SELECT 0, -row_count, 0 FROM ctrl_bucket_deliverer WHERE deliverer_id = %[1]d AND status = 'done'
			UNION ALL SELECT CASE WHEN t.bucket_id > f.pruned_bucket_id THEN t.bucket_id ELSE 0 END, 0, t.found
				FROM (SELECT bucket_id, COUNT(*) AS found FROM %[2]s GROUP BY bucket_id) t, ctrl_feed f, ctrl_deliverer d
				WHERE d.deliverer_id = %[1]d AND f.feed = d.feed
		) counts GROUP BY bucket_id HAVING SUM(delivered) <> SUM(found) ORDER BY bucket_id`, deliverer, f.dialect.Table(f.table.Name)),
		nil, []any{&bucket, &delivered, &found}, func() error {
			of := fmt.Sprintf("bucket %d", bucket)
			if bucket == 0 {
				of = "buckets older than the log"
			}
			mismatches = append(mismatches, fmt.Sprintf("%s has %d rows of %s, but %d were delivered", f.table.Name, found, of, delivered))
			return nil
		})
	return mismatches, err
}

func (*fact) prune(context.Context, *transaction, int64) error { return nil }
