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

func (ds factDimensions) verify(ctx context.Context, r sqlRunner, deliverer int64) (mismatches []string, err error) {
	for _, dim := range ds {
		found, err := dim.verify(ctx, r, deliverer)
		if err != nil {
			return nil, err
		}
		mismatches = append(mismatches, found...)
	}
	return mismatches, nil
}

func (ds factDimensions) prune(ctx context.Context, tx *transaction, bucket int64) error {
	for _, dim := range ds {
		if err := dim.prune(ctx, tx, bucket); err != nil {
			return err
		}
	}
	return nil
}

// residue is what a retracted bucket leaves in the dimensions.
func (ds factDimensions) residue() residue {
	if len(ds) == 0 {
		return residue{}
	}
	what := "its members stay in " + dialect.List(ds, func(dim *dimension) string { return dim.Name })
	if slices.ContainsFunc(ds, (*dimension).Describes) {
		what += ", without the attributes that it gave; facts of other buckets keep any that they copied"
	}
	return residue{what: what}
}

// dimensionJoin is the part of a fact's INSERT that its dimensions give: the end of its list of columns,
// the end of its list of values, and all of its FROM clause, in which the bucket's rows are s.
type dimensionJoin struct{ columns, values, from string }

// join gives each of a bucket's rows a member in every dimension, and says how to find it.
func (ds factDimensions) join(ctx context.Context, tx *transaction, rows staged) (j dimensionJoin, err error) {
	from, joins := rows.from(), ""
	for i, dim := range ds {
		if err = dim.write(ctx, tx, rows); err == nil && dim.History {
			err = dim.markJoined(ctx, tx, rows)
		}
		if err != nil {
			return j, fmt.Errorf("%s: %w", dim.Name, err)
		}
		d, alias := dim.dialect, "d"+strconv.Itoa(i)
		surrogate, on := d.Quote(dim.Surrogate), dim.sameKey(alias, "s")
		if dim.History {
			from, on = dim.withVersions(from, "bg_"+alias), fmt.Sprintf("%s.%s = s.bg_%[1]s", alias, surrogate)
		}
		joins += fmt.Sprintf(" LEFT JOIN %s %s ON %s", d.Table(dim.Name), alias, on)
		for _, c := range dim.Copy {
			j.columns += ", " + d.Quote(c.Name)
			j.values += ", " + alias + "." + d.Quote(c.Name)
		}
		j.columns += ", " + surrogate
		j.values += fmt.Sprintf(", COALESCE(%s.%s, %d)", alias, surrogate, unknownMember)
	}
	j.from = from + joins
	return j, nil
}

// withVersions gives the rows s one more column: the surrogate of the version that held at each one's event time.
// Most rows take the current version, by a plain join. An older row looks up the first version that ends after it,
// since a join on the range would try every row against every version of its member.
func (dim *dimension) withVersions(rows, column string) string {
	d := dim.dialect
	members, surrogate, at := d.Table(dim.Name), d.Quote(dim.Surrogate), "s."+d.Quote(dim.eventTime)
	earlier := fmt.Sprintf("SELECT v.%s FROM %s v WHERE %s AND v.valid_to > %s AND v.valid_to <> v.valid_from ORDER BY v.valid_to %s",
		surrogate, members, dim.sameKey("v", "s"), at, d.Limit(1))
	return fmt.Sprintf(`(SELECT s.*, CASE WHEN c.valid_from > %s THEN COALESCE((%s), c.%[3]s) ELSE c.%[3]s END AS %s
		FROM %s LEFT JOIN %s c ON %s AND c.valid_to IS NULL) s`, at, earlier, surrogate, column, rows, members, dim.sameKey("c", "s"))
}

// markJoined notes the versions that facts refer to for the first time.
func (dim *dimension) markJoined(ctx context.Context, tx *transaction, rows staged) error {
	d := dim.dialect
	_, err := dim.merge(ctx, tx, []string{dim.Surrogate}, []string{joinedAtColumn}, fmt.Sprintf(
		`(SELECT s.bg_version AS %[1]s, MIN(s.%[2]s) AS bg_joined_at FROM %[3]s GROUP BY s.bg_version) n
		JOIN %[4]s o ON o.%[1]s = n.%[1]s WHERE o.bg_joined_at IS NULL`,
		d.Quote(dim.Surrogate), d.Quote(dim.eventTime), dim.withVersions(rows.from(), "bg_version"), d.Table(dim.Name)))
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
