package aggregate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

// A measure "covers" the rows that went into its value. It does not cover rows that were delivered before it was added,
// or loaded while the feed lacked its column. So each group and partial result counts the rows that each measure
// covers, and a total that misses some is NULL instead of too low.

func coverageColumn(m measure) string { return "bg_rows_" + m.Name }

// uncovered names the coverage columns of the measures whose input the feed lacked when it loaded a bucket.
func (a *aggregate) uncovered(ctx context.Context, r sqldb.Runner, rows target.Staged) (names []string, err error) {
	const loadedByEarlier = "feed = ? AND feed_version < ? AND " +
		"feed_version = (SELECT feed_version FROM ctrl_bucket WHERE bucket_id = ?)"
	feed := rows.Feed
	versions, err := control.ReadVersions(ctx, r, feed.Store.Parser, loadedByEarlier, feed.Name, feed.Version, rows.Bucket.ID)
	for _, v := range versions {
		lacked := func(c schema.Column) bool {
			return v.ColumnIndex(c.Name) < 0 && !slices.Contains(a.spec.copied, c.Name)
		}
		for _, m := range a.spec.Measures {
			if slices.ContainsFunc(m.inputs, lacked) {
				names = append(names, coverageColumn(m))
			}
		}
	}
	return names, err
}

// measureHistory returns the last feed version in which an aggregate had a measure, and the last in which it did not.
// Either is zero if there is none.
func measureHistory(versions []control.Version, aggregate, name string) (had, lacked int64) {
	for _, v := range versions {
		for _, d := range v.Deliverers {
			earlier, isAggregate := d.Spec.(*spec)
			switch {
			case d.Name != aggregate || !isAggregate:
			case slices.ContainsFunc(earlier.Measures, func(m measure) bool { return m.Name == name }):
				had = v.Number
			default:
				lacked = v.Number
			}
		}
	}
	return had, lacked
}

// Backfill corrects the measures whose stored values may be partial. Those are measures that were removed and have come
// back, and all measures of format 1, which did not count their rows.
func (a *aggregate) Backfill(ctx context.Context, catalog sqldb.Runner, history target.History) ([]string, error) {
	// An administrator may have added the coverage columns before the upgrade, while gateways of format 1 still wrote.
	if history.Upgrading {
		return a.recount(history, nil), nil
	}
	recorded, err := control.RecordedColumns(ctx, catalog, a.total.Name)
	if err != nil {
		return nil, err
	}
	return a.recount(history, layout.Names(recorded)), nil
}

// recount returns the statements that fill in the coverage columns, given the columns that are up to date already.
func (a *aggregate) recount(history target.History, counted []string) (statements []string) {
	d := a.dialect
	var counts []string
	mayBePartial := false
	for _, m := range a.spec.Measures {
		had, lacked := measureHistory(history.Versions, a.total.Name, m.Name)
		if had == 0 { // the measure is new, so it is NULL in every row
			continue
		}
		if slices.Contains(counted, coverageColumn(m)) {
			mayBePartial = mayBePartial || lacked > had
			continue
		}
		rows := rowCountColumn
		if lacked > 0 {
			rows = fmt.Sprintf("CASE WHEN %s THEN %s END", a.coveredInFormat1(m, history.Feed, lacked), rowCountColumn)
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
		return append(statements, a.recompute("p.bucket_id >= 0", nil))
	}
	if len(counts) > 0 {
		statements = append(statements, count(a.total))
	}
	return statements
}

// coveredInFormat1 returns the condition that a partial result from format 1 covers all its rows. lacked is the last
// feed version without the measure.
//
// A bucket's result covers its rows if it has a value, or if a feed version after lacked loaded the bucket. Bucket 0
// mixes all pruned buckets, so it is trusted only for periods that began after the measure was added.
func (a *aggregate) coveredInFormat1(m measure, feed string, lacked int64) string {
	i := slices.IndexFunc(a.accumulators, func(acc accumulator) bool { return acc.coverage == coverageColumn(m) })
	later := fmt.Sprintf("l.feed = %s AND l.feed_version > %d", dialect.Literal(feed), lacked)
	return fmt.Sprintf(`bucket_id > 0 AND %[1]s IS NOT NULL
  OR bucket_id IN (SELECT l.bucket_id FROM ctrl_bucket l WHERE %[2]s)
  OR bucket_id = 0 AND %[3]s > (SELECT MIN(l.created_at) FROM ctrl_feed_version l WHERE %[2]s)`,
		a.dialect.Quote(a.accumulators[i].Name), later, periodStartColumn)
}

// clearRemoved returns the assignments that set the columns of removed measures to NULL. They apply to a group whose
// rows change, since its old values would then be wrong.
func (a *aggregate) clearRemoved(ctx context.Context, r sqldb.Runner) (set []dialect.Assignment, err error) {
	recorded, err := control.RecordedColumns(ctx, r, a.total.Name)
	current := layout.Names(a.total.Columns)
	for _, name := range layout.Names(recorded) {
		if !slices.Contains(current, name) {
			set = append(set, dialect.Assignment{Column: name, Value: "NULL"})
		}
	}
	return set, err
}
