// Package schema says what a feed is: its file, its column types, their values and the rules they obey.
package schema

import (
	"slices"
	"strings"
	"time"
)

// Feed is a validated feed file. It is never changed once read.
type Feed struct {
	Name        string
	File        string
	Source      Source
	Bucket      Limits // zero where the file is silent
	Rate        Rate
	Shed        Shed
	Format      Format
	Options     FormatOptions
	Rows        Path // the repeated part of a message; empty when a message is one row
	Zone        *time.Location
	DateOrder   DateOrder // empty if not declared
	DecimalMark byte      // zero if not declared
	Columns     []Column
	Computed    []int // indexes in Columns of those with an Expr, each after the ones it reads
	EventTime   int   // index in Columns; a feed without event_time gets a last column, loaded_at
	Dedupe      *Dedupe
	Filter      *Expr       // nil keeps every row
	Deliverers  []Deliverer // in file order
	Tasks       []Task      // jobs, each after the one that it follows, and then metrics
	Notify      *NATSSource // where notifications go besides the log and the webhook, if anywhere
	Records     []Record    // empty where all messages are of one type
	RecordType  int         // index in Columns of the text that names a message's record, or -1
	Partial     bool        // set in a PartialLayout, which passes over the rest of a message

	document *node
}

// ColumnIndex returns the place of a column in Columns, or -1.
func (f *Feed) ColumnIndex(name string) int {
	return slices.IndexFunc(f.Columns, func(c Column) bool { return c.Name == name })
}

// Fields lists the top-level fields of a message that the feed reads: of a table, its columns.
func (f *Feed) Fields() (names []string) {
	for _, c := range f.Columns {
		if c.InBody() && !slices.Contains(names, c.From[0]) {
			names = append(names, c.From[0])
		}
	}
	return names
}

// Limits say when a bucket closes.
type Limits struct {
	Size     BucketSize
	MaxAge   time.Duration
	MaxBytes ByteSize
}

// Dedupe drops a message whose business key was seen within a window.
type Dedupe struct {
	Key    []int // indexes in Feed.Columns, all outside the repeated part
	Within time.Duration
}

// Path leads to a value inside a message, one name for each level.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

// Shared counts the leading levels that two paths have in common.
func (p Path) Shared(other Path) int {
	n := 0
	for n < len(p) && n < len(other) && p[n] == other[n] {
		n++
	}
	return n
}

// Column is one column of a feed's rows.
type Column struct {
	Name     string
	Type     Type
	From     Path // empty for a computed column
	Meta     Meta // empty for a value in the body
	Span     Span // in a fixed-width record, or in CSV without names
	Required bool
	PerLine  bool        // read from the repeated part, or computed from a column that is
	Format   ValueFormat // empty for the type's usual spelling
	Expr     *Expr       // set for a computed column

	round rounding // empty where a number must fit as it is
}

// InBody reports whether a format's scanner finds the column's value.
func (c *Column) InBody() bool { return len(c.From) > 0 && c.Meta == "" }

// IsLoadTime reports whether the column is the loaded_at of a feed without event_time.
func (c Column) IsLoadTime() bool { return len(c.From) == 0 && c.Expr == nil }
