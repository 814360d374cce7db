package schema

import (
	"slices"

	"github.com/bucketgate/bucketgate/schema/expr"
	"github.com/bucketgate/bucketgate/schema/value"
)

// Column is one column of a feed's rows.
type Column struct {
	Name       string
	Type       value.Type
	From       Path // empty for a computed column
	Meta       Meta // empty for a value in the body
	Span       Span // in a fixed-width record, or in CSV without names
	Required   bool
	PerLine    bool           // read from the repeated part, or computed from a column that is
	Format     ValueFormat    // empty for the type's usual form
	Expr       *expr.Expr     // set for a computed column
	InputDepth int            // of a computed column: the greatest Feed.Depth of the columns that it reads
	Round      value.Rounding // empty where a number must fit as it is
}

// ValueFormat says how a column's values are written: one of the names below, an epoch's unit or a strftime pattern.
type ValueFormat string

// The named formats. COBOL's numbers have no point: the column's scale says where it lies.
const (
	Packed ValueFormat = "packed" // COMP-3: two digits a byte, and the sign in the last half-byte
	Zoned  ValueFormat = "zoned"  // DISPLAY: a character for each digit, and perhaps a sign in or beside the first or last
	Tidy   ValueFormat = "tidy"   // a text whose spaces and accents are to be normalized
)

// InBody reports whether a format's scanner finds the column's value.
func (c *Column) InBody() bool { return len(c.From) > 0 && c.Meta == "" }

// IsLoadTime reports whether the column is the loaded_at of a feed without event_time.
func (c Column) IsLoadTime() bool { return len(c.From) == 0 && c.Expr == nil }

// HasSource reports whether the column is read from a message or computed.
func (c Column) HasSource() bool { return len(c.From) > 0 || c.Expr != nil }

// WithoutSource returns the column as a record that lacks it has it: always NULL.
func (c Column) WithoutSource() Column { return Column{Name: c.Name, Type: c.Type, PerLine: c.PerLine} }

// MetaElement is the source of an element column. No feed file can name it.
const MetaElement Meta = "$element"

// IsElement reports whether the column numbers the elements of the level that its From leads to.
func (c Column) IsElement() bool { return c.Meta == MetaElement }

// ColumnNames returns the names of columns.
func ColumnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// AppendObject appends a row of these columns as a JSON object on one line.
func AppendObject(dst []byte, columns []Column, row value.Row) []byte {
	dst = append(dst, '{')
	for i := range columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = columns[i].Type.AppendJSON(append(value.AppendQuoted(dst, columns[i].Name), ':'), row[i])
	}
	return append(dst, '}')
}

// Depth is how many levels of Rows lie above a column's value, or above the deepest of its inputs.
func (f *Feed) Depth(c Column) int {
	if c.Expr != nil {
		return c.InputDepth
	}
	return c.From.Shared(f.Rows)
}

// Level says what a column's value belongs to: 0 is the message, and n an element of the nth name in Rows.
func (f *Feed) Level(c Column) int {
	if !c.PerLine {
		return 0
	}
	return f.Depth(c)
}

// ComesFromBody reports whether a column's value depends only on a message's body, and so not on how it was sent.
func (f *Feed) ComesFromBody(column int) bool {
	c := &f.Columns[column]
	if c.Expr == nil {
		return c.InBody()
	}
	return !slices.ContainsFunc(c.Expr.Inputs(), func(input int) bool { return !f.ComesFromBody(input) })
}

// ReadsAlike reports whether a column gets the same values as one of another version of the feed, whatever their
// names and widths.
func (f *Feed) ReadsAlike(column int, version *Feed, versionColumn int) bool {
	a, b := &f.Columns[column], &version.Columns[versionColumn]
	if !slices.Equal(a.From, b.From) || a.Meta != b.Meta || a.Span != b.Span || a.Format != b.Format || a.PerLine != b.PerLine {
		return false
	}
	if a.Round != b.Round || a.Round != "" && a.Type.Scale != b.Type.Scale {
		return false
	}
	if a.Expr == nil || b.Expr == nil {
		return a.Expr == b.Expr
	}
	return a.Expr.String() == b.Expr.String() &&
		slices.EqualFunc(a.Expr.Inputs(), b.Expr.Inputs(), func(own, other int) bool { return f.ReadsAlike(own, version, other) })
}

// FilterNeedsLine reports whether the filter reads a line's columns, and is NULL on a row that has none.
func (f *Feed) FilterNeedsLine(row value.Row) bool {
	result, err := f.Filter.Eval(row, &value.Type{Kind: value.Bool}, "")
	return err == nil && result.IsNull() && slices.ContainsFunc(f.Filter.Inputs(), func(column int) bool { return f.Columns[column].PerLine })
}
