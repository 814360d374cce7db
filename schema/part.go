package schema

import (
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/schema/expr"
	"github.com/bucketgate/bucketgate/schema/value"
)

// PartColumnName names the column that a feed with several parts gets, for the part that each row belongs to.
const PartColumnName = "bg_part"

// Level is the message itself, or a place in it that may repeat: a part, or a name on the path to one.
//
// Each element of a part becomes a row, which also has the values of the enclosing levels. The rows of nested parts
// follow it. A message without any such element becomes one row, of level 0.
type Level struct {
	Path   Path
	Parent int   // the index in Feed.Levels, always below the level's own
	Part   Grain // empty unless the level is a part
}

// Levels are a feed's levels, starting with the message. Other types refer to a level by its index here.
type Levels []Level

// Parts returns the levels that are parts.
func (levels Levels) Parts() []Level {
	return slices.DeleteFunc(slices.Clone(levels), func(l Level) bool { return l.Part == "" })
}

// OfGrain returns the level that a grain has one row for.
func (levels Levels) OfGrain(grain Grain) int {
	return max(0, slices.IndexFunc(levels, func(l Level) bool { return l.Part == grain }))
}

// At returns the deepest level that a path leads to or through.
func (levels Levels) At(path Path) (level int) {
	for i, l := range levels {
		if path.Shared(l.Path) == len(l.Path) {
			level = i
		}
	}
	return level
}

// Within reports whether a level is the outer one, or is nested in it.
func (levels Levels) Within(level, outer int) bool {
	for level > outer {
		level = levels[level].Parent
	}
	return level == outer
}

// FirstPart returns the first part that is within a level.
func (levels Levels) FirstPart(level int) Level {
	for i, l := range levels {
		if l.Part != "" && levels.Within(i, level) {
			return l
		}
	}
	return Level{}
}

// RowLevel returns the level of a row. noLines says that its message has no element of any part.
func (f *Feed) RowLevel(row value.Row, noLines bool) int {
	if noLines || len(f.Levels) == 0 {
		return 0
	}
	if f.PartColumn == 0 {
		return len(f.Levels) - 1
	}
	name := row[f.PartColumn].Text()
	return max(0, slices.IndexFunc(f.Levels, func(l Level) bool { return string(l.Part) == string(name) }))
}

// RowName names one of a message's rows for a reject's reason, as in "tender 2". The row must belong to a part.
func (f *Feed) RowName(rows []value.Row, i int) string {
	level, number := f.RowLevel(rows[i], false), 0
	for _, row := range rows[:i+1] {
		if f.RowLevel(row, false) == level {
			number++
		}
	}
	return fmt.Sprintf("%s %d", f.Levels[level].Part, number)
}

// ElementKey returns the columns that identify an element of a level within its message. The element's number would be
// enough, but buckets that release 0.1.0 staged lack it, so the element's values are included.
func (f *Feed) ElementKey(level int) (key []Column) {
	for _, c := range f.Columns {
		isNumber := c.Meta == MetaElement && len(c.From) == len(f.Levels[level].Path)
		if isNumber || !c.IsInternal() && c.Level > 0 && f.Levels.Within(level, c.Level) {
			key = append(key, c)
		}
	}
	return key
}

// Selects reports whether a row has a deliverer's grain and record type, and passes its filter. Every row of a message
// matches the message grain.
func (f *Feed) Selects(d *Deliverer, row value.Row, noLines bool) bool {
	return f.rowIsOf(d.Grain, d.Record, row, noLines) && (d.Filter == "" || row[f.ColumnIndex(d.Filter)].IsTrue())
}

func (f *Feed) rowIsOf(grain Grain, record string, row value.Row, noLines bool) bool {
	level := f.Levels.OfGrain(grain)
	return (level == 0 || level == f.RowLevel(row, noLines)) && (record == "" || record == string(row[f.RecordType].Text()))
}

// Check is a condition that a message must meet.
type Check struct {
	Name   string
	Expr   *expr.Expr
	Level  int   // the check runs for each element of this level
	Totals []int // for each of Expr.Totals, the part whose elements it totals, as an index in Levels
}

// Derived is an internal column that a deliverer's SQL needs but could not compute exactly, such as a condition or the
// start of a week. It depends only on the row's other columns, so it can also be added to rows that are already staged.
type Derived struct {
	Column int    // the index in Feed.Columns
	Owner  string // names the column in errors, as in "filter of fact_card"
	// Only the rows of this grain and record type get a value.
	Grain  Grain
	Record string
}

// Derive fills in the derived columns that are NULL in a row.
func (f *Feed) Derive(row value.Row, noLines bool) error {
	for _, d := range f.Derived {
		if err := f.DeriveOne(d, row, noLines); err != nil {
			return err
		}
	}
	return nil
}

// DeriveOne fills in one derived column, if it is NULL in the row.
func (f *Feed) DeriveOne(d Derived, row value.Row, noLines bool) error {
	if !row[d.Column].IsNull() || !f.rowIsOf(d.Grain, d.Record, row, noLines) {
		return nil
	}
	c := &f.Columns[d.Column]
	v, err := c.Expr.Eval(row, &c.Type, "")
	if err != nil {
		return fmt.Errorf("%s: %.80q: %w", d.Owner, c.Expr, err)
	}
	row[d.Column] = v
	return nil
}
