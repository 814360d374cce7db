package aggregate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

// A measure does not cover the rows that were delivered while its aggregate lacked it, or loaded while the feed lacked
// its column. So each group and partial result counts the rows that each measure covers.

func coverageColumn(m schema.Measure) string { return "bg_rows_" + m.Name }

// uncovered names the coverage columns of the measures whose column the feed lacked when it loaded a bucket.
func (a *Target) uncovered(ctx context.Context, r sqldb.Runner, rows target.Staged) (names []string, err error) {
	const loadedByEarlier = "feed = ? AND feed_version < ? AND feed_version = (SELECT feed_version FROM ctrl_bucket WHERE bucket_id = ?)"
	versions, err := control.ReadVersions(ctx, r, rows.Feed.Store.Parser, loadedByEarlier, rows.Feed.Name, rows.Feed.Version, rows.Bucket.ID)
	for _, v := range versions {
		for _, m := range a.spec.Measures {
			if m.Of.Name != "" && v.ColumnIndex(m.Of.Name) < 0 {
				names = append(names, coverageColumn(m))
			}
		}
	}
	return names, err
}

// measureHistory returns the last versions in which an aggregate had and lacked a measure, or zero.
func measureHistory(versions []control.Version, aggregate, measure string) (had, lacked int64) {
	for _, v := range versions {
		for _, d := range v.Deliverers {
			switch {
			case d.Name != aggregate || d.Aggregate == nil:
			case slices.ContainsFunc(d.Aggregate.Measures, func(m schema.Measure) bool { return m.Name == measure }):
				had = v.Number
			default:
				lacked = v.Number
			}
		}
	}
	return had, lacked
}

// MendCoverage returns the statements for one aggregate, given its columns that have been kept up.
func (a *Target) MendCoverage(feed string, versions []control.Version, counted []string) (statements []string) {
	d := a.Dialect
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
		statements = append(statements, count(a.Parts))
	}
	if mayBePartial {
		return append(statements, a.recompute("p.bucket_id >= 0"))
	}
	if len(counts) > 0 {
		statements = append(statements, count(a.total))
	}
	return statements
}
