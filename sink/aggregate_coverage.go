package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// A measure does not cover the rows that were delivered while its aggregate lacked it, or loaded while the feed lacked
// its column. So each group and partial result counts the rows that each measure covers.

func coverageColumn(m schema.Measure) string { return "bg_rows_" + m.Name }

// uncovered names the coverage columns of the measures whose column the feed lacked when it loaded a bucket.
func (a *aggregate) uncovered(ctx context.Context, r sqlRunner, rows staged) (names []string, err error) {
	const loadedByEarlier = "feed = ? AND feed_version < ? AND feed_version = (SELECT feed_version FROM ctrl_bucket WHERE bucket_id = ?)"
	versions, err := readVersions(ctx, r, loadedByEarlier, rows.feed.Name, rows.feed.Version, rows.bucket.ID)
	for _, v := range versions {
		for _, m := range a.spec.Measures {
			if m.Of.Name != "" && v.ColumnIndex(m.Of.Name) < 0 {
				names = append(names, coverageColumn(m))
			}
		}
	}
	return names, err
}

// storedVersion is a row of ctrl_feed_version.
type storedVersion struct {
	*schema.Feed
	number int64
}

// readVersions lists the versions that match, oldest first. It leaves out any that only a newer Bucketgate can read.
func readVersions(ctx context.Context, r sqlRunner, where string, values ...any) (versions []storedVersion, err error) {
	var number int64
	var definition string
	query := "SELECT feed_version, " + r.dialect.Long("definition") + " FROM ctrl_feed_version WHERE " + where + " ORDER BY feed_version"
	err = r.each(ctx, query, values, []any{&number, &definition}, func() error {
		if feed, err := schema.ParseDefinition(unwrapDefinition(definition)); err == nil {
			versions = append(versions, storedVersion{feed, number})
		}
		return nil
	})
	return versions, err
}

// measureHistory returns the last versions in which an aggregate had and lacked a measure, or zero.
func measureHistory(versions []storedVersion, aggregate, measure string) (had, lacked int64) {
	for _, v := range versions {
		for _, d := range v.Deliverers {
			switch {
			case d.Name != aggregate || d.Aggregate == nil:
			case slices.ContainsFunc(d.Aggregate.Measures, func(m schema.Measure) bool { return m.Name == measure }):
				had = v.number
			default:
				lacked = v.number
			}
		}
	}
	return had, lacked
}

// mendCoverage is for the measures that have stored values which may be partial: those that come back after they were
// removed, and those of format 1, which did not count their rows.
func (m *migration) mendCoverage(ctx context.Context, feed *schema.Feed) error {
	if m.catalog == nil {
		return nil
	}
	err := checkFormat(ctx, *m.catalog)
	upgrading := errors.Is(err, ErrOldFormat)
	if err != nil && !upgrading {
		return err
	}
	versions, err := readVersions(ctx, *m.catalog, "feed = ?", feed.Name)
	if err != nil {
		return err
	}
	for i, d := range feed.Deliverers {
		if d.Aggregate == nil {
			continue
		}
		var counted []dialect.Column
		if !upgrading { // else a gateway of format 1 may have written since an administrator added the columns
			if counted, err = recordedColumns(ctx, *m.catalog, d.Name); err != nil {
				return err
			}
		}
		a := newAggregate(m.dialect, feed, &feed.Deliverers[i])
		m.statements = append(m.statements, a.mendCoverage(feed.Name, versions, namesOf(counted))...)
	}
	return nil
}

// mendCoverage returns the statements for one aggregate, given its columns that have been kept up.
func (a *aggregate) mendCoverage(feed string, versions []storedVersion, counted []string) (statements []string) {
	d := a.dialect
	var counts []string
	mayBePartial := false
	for _, m := range a.spec.Measures {
		had, lacked := measureHistory(versions, a.total.Name, m.Name)
		if had == 0 { // it is new, and NULL in every row
			continue
		}
		if slices.Contains(counted, coverageColumn(m)) {
			mayBePartial = mayBePartial || lacked > had
			continue
		}
		rows := rowCountColumn
		if lacked > 0 {
			// A partial result without a value is covered only if its bucket came after the measure.
			value := a.figures[slices.IndexFunc(a.figures, func(f figure) bool { return f.coverage == coverageColumn(m) })]
			rows = fmt.Sprintf(`CASE WHEN %s IS NOT NULL
  OR bucket_id IN (SELECT b.bucket_id FROM ctrl_bucket b WHERE b.feed = %s AND b.feed_version > %d) THEN %s END`,
				d.Quote(value.Name), dialect.Literal(feed), lacked, rowCountColumn)
			mayBePartial = true
		}
		counts = append(counts, d.Quote(coverageColumn(m))+" = "+rows)
	}
	count := func(t dialect.Table) string {
		return "UPDATE " + d.Table(t.Name) + " SET " + strings.Join(counts, ", ")
	}
	if len(counts) > 0 {
		statements = append(statements, count(a.parts))
	}
	if mayBePartial {
		return append(statements, a.recompute("p.bucket_id >= 0"))
	}
	if len(counts) > 0 {
		statements = append(statements, count(a.total))
	}
	return statements
}
