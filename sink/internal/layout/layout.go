// Package layout describes tables: the types of control columns, and the columns of staging. It runs no SQL.
package layout

import (
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Columns that staging has beside a feed's own. Every period's start is there, so that SQL needs no time zones
// and a deliverer added later finds what it needs in buckets already staged.
const (
	MessageColumn = "bg_message_no"
	LineColumn    = "bg_line_no"
)

var PlaceColumns = Optional(value.Type{Kind: value.Int}, MessageColumn+", "+LineColumn)

func PeriodColumn(p schema.Period) string { return "bg_" + string(p) }

// KeyPrefix starts the meaning of a column that tells rows apart. A table can neither gain nor lose one.
const KeyPrefix = "key: "

var BucketID = dialect.Column{Name: dialect.BucketColumn, Type: Number, NotNull: true}

// Table is a table that a feed needs, with the rows that it starts with.
type Table struct {
	dialect.Table
	Seed []string
}

func StagingName(feed string) string { return dialect.StagingPrefix + feed }

// stagedColumns are what the loader writes: the feed's columns, the message and line numbers, the period starts,
// and the source's order where a dimension needs it.
func stagedColumns(feed *schema.Feed) []dialect.Column {
	columns := slices.Concat(Plain(feed.Columns), PlaceColumns)
	for _, period := range schema.Periods {
		columns = append(columns, dialect.Column{Name: PeriodColumn(period), Type: Timestamp})
	}
	return append(columns, StagedOrderColumns(feed)...)
}

func Plain(columns []schema.Column) []dialect.Column {
	plain := make([]dialect.Column, len(columns))
	for i, c := range columns {
		plain[i] = dialect.Column{Name: c.Name, Type: c.Type}
	}
	return plain
}

func Keys(columns []schema.Column, meaning string) []dialect.Column {
	keys := Plain(columns)
	for i := range keys {
		keys[i].Meaning = KeyPrefix + meaning
	}
	return keys
}

func Names(columns []dialect.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// Qualified spells columns behind an alias.
func Qualified(d dialect.Dialect, alias string, names []string) string {
	return dialect.List(names, func(name string) string { return alias + "." + d.Quote(name) })
}

// Overwriting is a merge's update that gives some columns their incoming values.
func Overwriting(d dialect.Dialect, names []string) func(stored, incoming string) []dialect.Assignment {
	return func(_, incoming string) (set []dialect.Assignment) {
		for _, name := range names {
			set = append(set, dialect.Assignment{Column: name, Value: incoming + "." + d.Quote(name)})
		}
		return set
	}
}

// Staging is the table that a feed's buckets are loaded into.
func Staging(feed *schema.Feed) dialect.Table {
	return dialect.Table{
		Name: StagingName(feed.Name), Staging: true, Spread: MessageColumn,
		Columns: append([]dialect.Column{BucketID}, stagedColumns(feed)...),
	}
}
