package sink

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// factDimensions are the dimensions that a fact joins, in the order of their names.
// Every delivery locks them in that order, so that none can deadlock.
type factDimensions []*dimension

// newFactDimensions also returns the columns that the dimensions give the fact, in file order.
func newFactDimensions(d dialect.Dialect, feed *schema.Feed, specs []schema.Dimension) (dimensions factDimensions, columns []dialect.Column) {
	for _, spec := range specs {
		dimensions = append(dimensions, newDimension(d, feed, spec))
		columns = append(columns, plainColumns(spec.Copy)...)
		columns = append(columns, dialect.Column{Name: spec.Surrogate, Type: numberType, Meaning: "a member of " + spec.Name})
	}
	slices.SortFunc(dimensions, func(a, b *dimension) int { return cmp.Compare(a.Name, b.Name) })
	return dimensions, columns
}

func (ds factDimensions) tables() (tables []table) {
	for _, dim := range ds {
		tables = append(tables, dim.tables()...)
	}
	return tables
}

// dimensionJoin is what a fact's dimensions add to the end of each part of its INSERT from the rows s.
type dimensionJoin struct{ columns, values, from string }

// join gives each of a bucket's rows a member in every dimension, and says how to find it.
func (ds factDimensions) join(ctx context.Context, tx *transaction, rows staged) (j dimensionJoin, err error) {
	for i, dim := range ds {
		if err = dim.write(ctx, tx, rows); err == nil && dim.History {
			err = dim.markJoined(ctx, tx, rows)
		}
		if err != nil {
			return j, fmt.Errorf("%s: %w", dim.Name, err)
		}
		d, alias := dim.dialect, "d"+strconv.Itoa(i)
		for _, c := range dim.Copy {
			j.columns += ", " + d.Quote(c.Name)
			j.values += ", " + alias + "." + d.Quote(c.Name)
		}
		j.columns += ", " + d.Quote(dim.Surrogate)
		j.values += fmt.Sprintf(", COALESCE(%s.%s, %d)", alias, d.Quote(dim.Surrogate), unknownMember)
		j.from += " LEFT " + dim.joinAs(alias, rows)
	}
	return j, nil
}

// joinAs spells the join of the rows s to their members, or to the versions that held at their event times.
func (dim *dimension) joinAs(alias string, rows staged) string {
	members, on := dim.dialect.Table(dim.Name), dim.sameKey(alias, "s")
	if dim.History { // versions that ended before the bucket begins need not be tried against each row
		members = fmt.Sprintf("(SELECT * FROM %s v WHERE v.valid_to IS NULL OR v.valid_to > (SELECT earliest_record FROM ctrl_bucket WHERE bucket_id = %d))",
			members, rows.bucket.ID)
		on += " AND " + holdsAt(alias, "s."+dim.dialect.Quote(dim.eventTime))
	}
	return fmt.Sprintf("JOIN %s %s ON %s", members, alias, on)
}

// markJoined notes the versions that facts refer to for the first time.
func (dim *dimension) markJoined(ctx context.Context, tx *transaction, rows staged) error {
	d := dim.dialect
	_, err := dim.merge(ctx, tx, []string{dim.Surrogate}, []string{joinedAtColumn}, fmt.Sprintf(
		"(SELECT o.%[1]s, MIN(s.%[2]s) AS bg_joined_at FROM %[3]s %[4]s WHERE o.bg_joined_at IS NULL GROUP BY o.%[1]s) n",
		d.Quote(dim.Surrogate), d.Quote(dim.eventTime), rows.from(), dim.joinAs("o", rows)))
	return err
}

// afterMasters narrows a condition on the deliveries m to those that no master data is still ahead of. A failed
// delivery to a dimension thus holds back its facts in later buckets too: they would keep an outdated version for good.
func (d *Deliverer) afterMasters() string {
	var masters []string
	for _, other := range d.feed.deliverers {
		if d.Joins(other.Deliverer) {
			masters = append(masters, strconv.FormatInt(other.id, 10))
		}
	}
	if len(masters) == 0 {
		return ""
	}
	return " AND NOT EXISTS (SELECT 1 FROM ctrl_bucket_deliverer x WHERE x.deliverer_id IN (" + strings.Join(masters, ", ") +
		") AND x.status IN ('waiting', 'failed') AND x.bucket_id <= m.bucket_id)"
}
