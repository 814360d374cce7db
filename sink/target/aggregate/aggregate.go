// Package aggregate sums a bucket up by period and group, and merges the sums into the aggregate's table.
package aggregate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
)

const periodStartColumn = "period_start"

// Target sums a bucket up into a table of partial results, and merges those into the aggregate itself.
// The partial results stay: they are what verify checks against, and what a bucket can be taken out by.
type Target struct {
	Dialect      dialect.Dialect
	spec         *schema.Aggregate
	total, Parts dialect.Table
	key          []string
	figures      []figure
	means        []mean
	// repeats are more columns for the staged rows: each counts the lines of a group that share a message or an element.
	repeats []string
}

func New(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) target.Target {
	return NewTarget(d, feed, deliverer)
}

func NewTarget(d dialect.Dialect, feed *schema.Feed, deliverer *schema.Deliverer) *Target {
	a := &Target{Dialect: d, spec: deliverer.Aggregate}
	key := append([]dialect.Column{{
		Name: periodStartColumn, Type: layout.Timestamp, NotNull: true,
		Meaning: fmt.Sprintf("%sthe start of each %s, at %s grain", layout.KeyPrefix, a.spec.Every, deliverer.Grain),
	}}, layout.Keys(a.spec.By, "a group")...)
	a.key = layout.Names(key)
	a.total = dialect.Table{Name: deliverer.Name, Unique: a.key, Columns: slices.Clone(key)}
	a.Parts = dialect.Table{
		Name: "bg_part_" + deliverer.Name, Indexes: [][]string{{dialect.BucketColumn}, {periodStartColumn}},
		Columns: append([]dialect.Column{layout.BucketID}, key...),
	}
	oneRowEach := len(feed.Rows) == 0 || deliverer.Grain == schema.GrainMessage
	for _, m := range a.spec.Measures {
		value := "s." + d.Quote(m.Of.Name)
		adds := m.Function == schema.Sum || m.Function == schema.Avg
		if level := feed.Level(m.Of); adds && !oneRowEach && level < len(feed.Rows) {
			value = fmt.Sprintf("CASE WHEN s.%s = 1 THEN %s END", a.countRepeats(feed, level), value)
		}
		if m.Function != schema.Avg {
			a.addFigure(newFigure(d, m, value, oneRowEach))
			continue
		}
		average := newMean(d, m, value)
		a.means = append(a.means, average)
		a.total.Columns = append(a.total.Columns, average.Column)
	}
	for _, average := range a.means {
		a.addFigure(average.sum)
		a.addFigure(average.count)
	}
	a.addFigure(newRowCount(rowCountColumn))
	for _, m := range a.spec.Measures {
		a.addFigure(newRowCount(coverageColumn(m)))
	}
	return a
}

// maxSortedText is the longest text that countRepeats sorts by. Db2 cannot sort long ones.
const maxSortedText = 255

// countRepeats is for a value that lines share, because it is their message's or that of an element around them.
// It returns a column that is 1 in just one of those lines in each group.
func (a *Target) countRepeats(feed *schema.Feed, level int) string {
	shared := append(slices.Clone(a.key[1:]), layout.MessageColumn)
	// A bucket that release 0.1.0 staged has no numbers for its elements, so their values must tell them apart.
	for _, c := range feed.Columns {
		if own := feed.Level(c); 0 < own && own <= level && c.Type.Length <= maxSortedText && !slices.Contains(shared, c.Name) {
			shared = append(shared, c.Name)
		}
	}
	name := fmt.Sprintf("bg_repeat_%d", level)
	column := fmt.Sprintf("ROW_NUMBER() OVER (PARTITION BY %s ORDER BY s.%s) AS %s", layout.Qualified(a.Dialect, "s", shared), layout.LineColumn, name)
	if !slices.Contains(a.repeats, column) {
		a.repeats = append(a.repeats, column)
	}
	return name
}

func (a *Target) addFigure(f figure) {
	a.figures = append(a.figures, f)
	a.total.Columns, a.Parts.Columns = append(a.total.Columns, f.Column), append(a.Parts.Columns, f.Column)
}

func (a *Target) Tables() []layout.Table { return []layout.Table{{Table: a.total}, {Table: a.Parts}} }

func (*Target) Prepare(context.Context, target.Staged) error { return nil }

func (a *Target) Write(ctx context.Context, tx *sqldb.Tx, rows target.Staged) error {
	d := a.Dialect
	group := layout.Qualified(d, "s", append([]string{layout.PeriodColumn(a.spec.Every)}, a.key[1:]...))
	from := rows.From()
	if len(a.repeats) > 0 {
		from = fmt.Sprintf("(SELECT s.*, %s FROM %s) s", strings.Join(a.repeats, ", "), from)
	}
	uncovered, err := a.uncovered(ctx, tx.Runner, rows)
	if err != nil {
		return err
	}
	figures := dialect.List(a.figures, func(f figure) string {
		if slices.Contains(uncovered, f.Name) {
			return "0"
		}
		return f.ofRows
	})
	err = a.insertParts(ctx, tx, fmt.Sprintf("SELECT %d, %s, %s FROM %s GROUP BY %[2]s", rows.Bucket.ID, group, figures, from))
	if err != nil {
		return err
	}
	columns, values := a.selectList(a.totals(func(f figure) string { return "p." + d.Quote(f.Name) }))
	return tx.Bulk().Exec(ctx, d.Merge(dialect.Merge{
		Table: a.total, Columns: columns, Update: a.update,
		Source: fmt.Sprintf("SELECT %s FROM %s p WHERE p.bucket_id = %d", values, d.Table(a.Parts.Name), rows.Bucket.ID),
	}))
}

func (a *Target) insertParts(ctx context.Context, tx *sqldb.Tx, query string) error {
	d := a.Dialect
	return tx.Bulk().Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) %s", d.Table(a.Parts.Name), dialect.List(layout.Names(a.Parts.Columns), d.Quote), query))
}

func (a *Target) update(stored, incoming string) (set []dialect.Assignment) {
	for _, t := range a.totals(func(f figure) string { return f.merged(a.Dialect, stored, incoming) }) {
		set = append(set, dialect.Assignment{Column: t.Name, Value: t.value})
	}
	return set
}

// computed is a column of the aggregate, with the SQL for its value.
type computed struct {
	dialect.Column
	value string
}

// totals spells the aggregate's columns, given the spelling of each figure over a group. A measure is NULL unless it
// covers all of the group's rows.
func (a *Target) totals(over func(figure) string) (columns []computed) {
	add := func(c dialect.Column, coverage, value string) {
		if coverage != "" {
			value = fmt.Sprintf("CASE WHEN %s = %s THEN %s END", over(newRowCount(coverage)), over(newRowCount(rowCountColumn)), value)
		}
		columns = append(columns, computed{c, value})
	}
	for _, f := range a.figures {
		add(f.Column, f.coverage, over(f))
	}
	for _, average := range a.means {
		add(average.Column, average.sum.coverage, average.of(a.Dialect, over(average.sum), over(average.count)))
	}
	return columns
}

// selectList names the key and some totals, and spells their values over partial results p.
func (a *Target) selectList(totals []computed) (columns []string, values string) {
	columns, values = slices.Clone(a.key), layout.Qualified(a.Dialect, "p", a.key)
	for _, t := range totals {
		columns, values = append(columns, t.Name), values+", "+t.value+" AS "+a.Dialect.Quote(t.Name)
	}
	return columns, values
}

// Verify holds the rows counted against the ledger, and each group against its partial results.
// A group that is missing shows in the first.
func (a *Target) Verify(ctx context.Context, r sqldb.Runner, deliverer int64) (mismatches []string, err error) {
	var counted, delivered, groups int64
	var earliest time.Time
	err = r.One(ctx, fmt.Sprintf("SELECT (SELECT SUM(t.%s) FROM %s t), row_count FROM ctrl_deliverer WHERE deliverer_id = %d",
		rowCountColumn, a.Dialect.Table(a.total.Name), deliverer), nil, &counted, &delivered)
	if err != nil {
		return nil, err
	}
	if counted != delivered {
		mismatches = append(mismatches, fmt.Sprintf("%s counts %d rows, but %d were delivered", a.total.Name, counted, delivered))
	}
	err = r.One(ctx, fmt.Sprintf("SELECT COUNT(*), MIN(g.%s) FROM (%s) g", periodStartColumn, a.alteredGroups()), nil, &groups, &earliest)
	if groups > 0 {
		mismatches = append(mismatches, fmt.Sprintf("%s has %d groups whose figures differ from those delivered, the earliest at %s",
			a.total.Name, groups, earliest.Format(time.RFC3339)))
	}
	return mismatches, err
}

// alteredGroups selects the groups that their partial results do not add up to. Floats are left out,
// since their sums depend on the order of adding.
func (a *Target) alteredGroups() string {
	d := a.Dialect
	columns, expected := a.selectList(slices.DeleteFunc(a.ofParts(), func(t computed) bool { return t.Type.Kind == value.Float }))
	return fmt.Sprintf("SELECT %s FROM %s t EXCEPT SELECT %s FROM %s p GROUP BY %s",
		layout.Qualified(d, "t", columns), d.Table(a.total.Name), expected, d.Table(a.Parts.Name), layout.Qualified(d, "p", a.key))
}

// ofParts spells the totals over a group of partial results p.
func (a *Target) ofParts() []computed {
	return a.totals(func(f figure) string { return f.ofParts(a.Dialect, "p") })
}

// recompute returns a statement that works groups out anew from the partial results p that meet a condition.
func (a *Target) recompute(where string) string {
	d := a.Dialect
	columns, values := a.selectList(a.ofParts())
	return d.Merge(dialect.Merge{
		Table: a.total, Columns: columns, Update: layout.Overwriting(d, columns[len(a.key):]),
		Source: fmt.Sprintf("SELECT %s FROM %s p WHERE %s GROUP BY %s", values, d.Table(a.Parts.Name), where, layout.Qualified(d, "p", a.key)),
	})
}

// Prune folds the partial results of forgotten buckets into bucket 0, which keeps one row for each group.
// The folded rows are bucket -1 until the old ones are gone.
func (a *Target) Prune(ctx context.Context, tx *sqldb.Tx, bucket int64) error {
	d, parts := a.Dialect, a.Dialect.Table(a.Parts.Name)
	folded := fmt.Sprintf("bucket_id BETWEEN 0 AND %[1]d AND %[2]s IN (SELECT f.%[2]s FROM %[3]s f WHERE f.bucket_id BETWEEN 1 AND %[1]d)",
		bucket, periodStartColumn, parts)
	err := a.insertParts(ctx, tx, fmt.Sprintf("SELECT -1, %s, %s FROM %s p WHERE %s GROUP BY %[1]s",
		layout.Qualified(d, "p", a.key), dialect.List(a.figures, func(f figure) string { return f.ofParts(d, "p") }), parts, folded))
	if err != nil {
		return err
	}
	return tx.Bulk().ExecAll(ctx, []string{"DELETE FROM " + parts + " WHERE " + folded, "UPDATE " + parts + " SET bucket_id = 0 WHERE bucket_id = -1"})
}

// Retract works the bucket's periods out anew from the other buckets' partial results, since a least or greatest
// value cannot be subtracted. A group that no other bucket has is left without rows, and goes.
func (a *Target) Retract(ctx context.Context, tx *sqldb.Tx, _ *control.Feed, b bucketlog.Bucket) (target.Residue, error) {
	d := a.Dialect
	total, parts := d.Table(a.total.Name), d.Table(a.Parts.Name)
	touched := fmt.Sprintf("%[1]s IN (SELECT b.%[1]s FROM %[2]s b WHERE b.bucket_id = %[3]d)", periodStartColumn, parts, b.ID)
	return target.Residue{}, tx.Bulk().ExecAll(ctx, []string{
		fmt.Sprintf("UPDATE %s SET %s = 0 WHERE %s", total, rowCountColumn, touched),
		a.recompute(fmt.Sprintf("p.%s AND p.bucket_id <> %d", touched, b.ID)),
		fmt.Sprintf("DELETE FROM %s WHERE %s = 0 AND %s", total, rowCountColumn, touched),
		fmt.Sprintf("DELETE FROM %s WHERE bucket_id = %d", parts, b.ID),
	})
}
