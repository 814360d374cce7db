package sink

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Columns that staging has beside a feed's own. Every period's start is there, so that SQL needs no time zones
// and a deliverer added later finds what it needs in buckets already staged.
const (
	messageColumn = "bg_message_no"
	lineColumn    = "bg_line_no"
)

var placeColumns = optional(schema.Type{Kind: schema.Int}, messageColumn+", "+lineColumn)

func periodColumn(p schema.Period) string { return "bg_" + string(p) }

// keyPrefix starts the meaning of a column that tells rows apart. A table can neither gain nor lose one.
const keyPrefix = "key: "

var bucketIDColumn = dialect.Column{Name: dialect.BucketColumn, Type: numberType, NotNull: true}

// table is a table that a feed needs, with the rows that it starts with.
type table struct {
	dialect.Table
	seed []string
}

func stagingName(feed string) string { return dialect.StagingPrefix + feed }

// stagedColumns are what the loader writes: the feed's columns, the message and line numbers, the period starts,
// and the source's order where a dimension needs it.
func stagedColumns(feed *schema.Feed) []dialect.Column {
	columns := slices.Concat(plainColumns(feed.Columns), placeColumns)
	for _, period := range schema.Periods {
		columns = append(columns, dialect.Column{Name: periodColumn(period), Type: timestampType})
	}
	return append(columns, stagedOrderColumns(feed)...)
}

func plainColumns(columns []schema.Column) []dialect.Column {
	plain := make([]dialect.Column, len(columns))
	for i, c := range columns {
		plain[i] = dialect.Column{Name: c.Name, Type: c.Type}
	}
	return plain
}

func keyColumns(columns []schema.Column, meaning string) []dialect.Column {
	keys := plainColumns(columns)
	for i := range keys {
		keys[i].Meaning = keyPrefix + meaning
	}
	return keys
}

func namesOf(columns []dialect.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// qualified spells columns behind an alias.
func qualified(d dialect.Dialect, alias string, names []string) string {
	return dialect.List(names, func(name string) string { return alias + "." + d.Quote(name) })
}

// overwriting is a merge's update that gives some columns their incoming values.
func overwriting(d dialect.Dialect, names []string) func(stored, incoming string) []dialect.Assignment {
	return func(_, incoming string) (set []dialect.Assignment) {
		for _, name := range names {
			set = append(set, dialect.Assignment{Column: name, Value: incoming + "." + d.Quote(name)})
		}
		return set
	}
}

// tablesOf lists every table that a feed needs, staging first. A dimension that two deliverers share comes twice.
func tablesOf(d dialect.Dialect, feed *schema.Feed) []table {
	tables := []table{{Table: dialect.Table{
		Name: stagingName(feed.Name), Staging: true, Spread: messageColumn,
		Columns: append([]dialect.Column{bucketIDColumn}, stagedColumns(feed)...),
	}}}
	for i := range feed.Deliverers {
		tables = append(tables, newTarget(d, feed, &feed.Deliverers[i]).tables()...)
	}
	return tables
}

// parseType reads what Type.String wrote into ctrl_column.
func parseType(text string) (schema.Type, error) {
	var sizes [2]int
	if _, list, sized := strings.Cut(strings.TrimSuffix(text, ")"), "("); sized {
		for i, size := range strings.SplitN(list, ",", len(sizes)) {
			sizes[i], _ = strconv.Atoi(size) // a bad size matches no candidate below
		}
	}
	for kind := schema.Text; kind <= schema.Timestamp; kind++ {
		for _, t := range []schema.Type{{Kind: kind}, {Kind: kind, Length: sizes[0]}, {Kind: kind, Precision: sizes[0], Scale: sizes[1]}} {
			if t.String() == text {
				return t, nil
			}
		}
	}
	return schema.Type{}, fmt.Errorf("ctrl_column holds the unknown type %q", text)
}

// canStore is Type.Covers, knowing that a decimal without a precision is the widest of its scale.
func canStore(t, other schema.Type) bool {
	if t.Kind == schema.Decimal && t.Precision == 0 {
		return other.Kind == schema.BigInt || other.Kind == schema.Decimal && other.Scale <= t.Scale
	}
	return t.Covers(other)
}
