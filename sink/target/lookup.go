package target

import (
	"context"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// Searchable is a target in which `bucketgate find` can look for rows by the values of the feed's columns.
type Searchable interface {
	Lookup(ctx context.Context, r sqldb.Runner) (Lookup, error)
}

// Lookup says how to search a table. Its names are as a statement writes them. The zero Lookup has no column.
type Lookup struct {
	Table  string
	Bucket string // empty if the rows do not say which bucket they are from
	// Equals has a function for each column of the feed that the table stores. Given the SQL for a value, that function
	// returns the condition that the table's row s has the value.
	Equals map[string]func(value string) string
}

// Add makes some columns of the feed searchable, which the table stores under their own names.
func (l *Lookup) Add(r sqldb.Runner, columns ...schema.Column) {
	if l.Equals == nil {
		l.Equals = map[string]func(string) string{}
	}
	for _, c := range columns {
		l.Equals[c.Name] = func(value string) string { return "s." + r.Dialect.Quote(c.Name) + " = " + value }
	}
}
