package dimension

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

// Joined are the dimensions that a fact joins, in the order of their names.
// Every delivery locks them in that order, so that none can deadlock.
type Joined []*dimension

// NewJoined also returns the columns that the dimensions give the fact, in file order.
func NewJoined(d dialect.Dialect, feed *schema.Feed, specs []schema.Dimension) (dimensions Joined, columns []dialect.Column) {
	for _, spec := range specs {
		dimensions = append(dimensions, newDimension(d, feed, spec))
		columns = append(columns, layout.Plain(spec.Copy)...)
		columns = append(columns, dialect.Column{Name: spec.Surrogate, Type: layout.Number, Meaning: "a member of " + spec.Name})
	}
	slices.SortFunc(dimensions, func(a, b *dimension) int { return cmp.Compare(a.Name, b.Name) })
	return dimensions, columns
}

func (ds Joined) Tables() (tables []layout.Table) {
	for _, dim := range ds {
		tables = append(tables, dim.Tables()...)
	}
	return tables
}

func (ds Joined) Verify(ctx context.Context, r sqldb.Runner, deliverer int64) (mismatches []string, err error) {
	for _, dim := range ds {
		found, err := dim.Verify(ctx, r, deliverer)
		if err != nil {
			return nil, err
		}
		mismatches = append(mismatches, found...)
	}
	return mismatches, nil
}

func (ds Joined) Prune(ctx context.Context, tx *sqldb.Tx, bucket int64) error {
	for _, dim := range ds {
		if err := dim.Prune(ctx, tx, bucket); err != nil {
			return err
		}
	}
	return nil
}

// Residue is what a retracted bucket leaves in the dimensions.
func (ds Joined) Residue() target.Residue {
	if len(ds) == 0 {
		return target.Residue{}
	}
	what := "its members stay in " + dialect.List(ds, func(dim *dimension) string { return dim.Name })
	if slices.ContainsFunc(ds, (*dimension).Describes) {
		what += ", without the attributes that it gave; facts of other buckets keep any that they copied"
	}
	return target.Residue{What: what}
}

// dimensionJoin is the part of a fact's INSERT that its dimensions give: the end of its list of columns,
// the end of its list of values, and all of its FROM clause, in which the bucket's rows are s.
type dimensionJoin struct{ Columns, Values, From string }

// Join gives each of a bucket's rows a member in every dimension, and says how to find it.
func (ds Joined) Join(ctx context.Context, tx *sqldb.Tx, rows target.Staged) (j dimensionJoin, err error) {
	from, joins := rows.From(), ""
	for i, dim := range ds {
		if err = dim.Write(ctx, tx, rows); err == nil && dim.History {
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
			j.Columns += ", " + d.Quote(c.Name)
			j.Values += ", " + alias + "." + d.Quote(c.Name)
		}
		j.Columns += ", " + surrogate
		j.Values += fmt.Sprintf(", COALESCE(%s.%s, %d)", alias, surrogate, unknownMember)
	}
	j.From = from + joins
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
func (dim *dimension) markJoined(ctx context.Context, tx *sqldb.Tx, rows target.Staged) error {
	d := dim.dialect
	_, err := dim.merge(ctx, tx, []string{dim.Surrogate}, []string{joinedAtColumn}, fmt.Sprintf(
		`(SELECT s.bg_version AS %[1]s, MIN(s.%[2]s) AS bg_joined_at FROM %[3]s GROUP BY s.bg_version) n
		JOIN %[4]s o ON o.%[1]s = n.%[1]s WHERE o.bg_joined_at IS NULL`,
		d.Quote(dim.Surrogate), d.Quote(dim.eventTime), dim.withVersions(rows.From(), "bg_version"), d.Table(dim.Name)))
	return err
}
