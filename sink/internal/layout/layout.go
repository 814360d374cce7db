// Package layout describes tables: the column types of the control tables, and the columns of staging. It runs no SQL.
package layout

import (
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// The columns of staging for a message's number in its bucket, and a row's number in its message.
const (
	MessageColumn = "bg_message_no"
	LineColumn    = "bg_line_no"
)

// PlaceColumns store a row's position in its bucket.
var PlaceColumns = Optional(value.Type{Kind: value.Int}, MessageColumn+", "+LineColumn)

// PeriodColumn names the column of staging for the start of a row's period. With it, SQL needs no time zones.
func PeriodColumn(p schema.Period) string { return p.Column() }

// KeyPrefix starts the Meaning of a key column. A migration refuses to add or remove such a column.
const KeyPrefix = "key: "

// BucketID is the column that has the id of a row's bucket.
var BucketID = dialect.Column{Name: dialect.BucketColumn, Type: Number, NotNull: true}

// Table is a table that a feed needs, with the rows that it starts with.
type Table struct {
	dialect.Table
	Seed []string
}

// StagingName names a feed's staging table.
func StagingName(feed string) string { return dialect.StagingPrefix + feed }

// stagedColumns are what the loader writes: the feed's columns, the message and line numbers, the start of each
// period (such as the hour or day) that contains the event time, and, if a deliverer needs it, the message's position
// in its source.
func stagedColumns(feed *schema.Feed) []dialect.Column {
	columns := slices.Concat(Plain(feed.Columns), PlaceColumns)
	for _, period := range schema.Periods {
		columns = append(columns, dialect.Column{Name: PeriodColumn(period), Type: Timestamp})
	}
	return append(columns, StagedOrderColumns(feed)...)
}

// Plain converts a feed's columns to nullable table columns.
func Plain(columns []schema.Column) []dialect.Column {
	plain := make([]dialect.Column, len(columns))
	for i, c := range columns {
		plain[i] = dialect.Column{Name: c.Name, Type: c.Type}
	}
	return plain
}

// Keys converts a feed's columns to key columns of a table, with the given meaning.
func Keys(columns []schema.Column, meaning string) []dialect.Column {
	keys := Plain(columns)
	for i := range keys {
		keys[i].Meaning = KeyPrefix + meaning
	}
	return keys
}

// Names returns the names of columns.
func Names(columns []dialect.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// Qualified returns a list of quoted columns, each qualified by an alias.
func Qualified(d dialect.Dialect, alias string, names []string) string {
	return dialect.List(names, func(name string) string { return alias + "." + d.Quote(name) })
}

// Overwriting returns a Merge.Update that sets these columns to their incoming values.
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
