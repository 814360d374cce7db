package target

import (
	"context"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// Summer is a target whose sums `verify` can check, and `replay --dry-run` can show.
type Summer interface {
	// Sums lists the target's columns whose total equals that of a column of the delivered rows.
	Sums() []Sum
	// SumTable says where the stored values of those columns are.
	SumTable(ctx context.Context, r sqldb.Runner) (SumTable, error)
}

// Sum is a target's column of exact numbers, and the feed's column that gives its values.
type Sum struct {
	Name string
	Of   schema.Column
}

// SumTable is a table or view whose rows have their bucket's id. Its names are as a statement writes them.
type SumTable struct {
	Name, Bucket string            // Bucket is empty if the rows do not say which bucket they are from
	Columns      map[string]string // by Sum.Name; it lacks those that the table does not have yet
	Inexact      []string          // the Sum.Name of each column that stores floats or text
	EventTime    string            // the column of the event time, if there is one
	Rows         string            // the column that says how many delivered rows a row sums up; empty if one
}

// OwnSumTable implements Summer.SumTable for a table or view that Bucketgate has made.
func OwnSumTable(ctx context.Context, r sqldb.Runner, name string, sums []Sum) (SumTable, error) {
	t := SumTable{Name: r.Dialect.Table(name), Bucket: dialect.BucketColumn, Columns: map[string]string{}}
	existing, err := sqldb.ColumnNames(ctx, r, name)
	for _, sum := range sums {
		if slices.ContainsFunc(existing, func(column string) bool { return schema.SameName(column, sum.Name) }) {
			t.Columns[sum.Name] = r.Dialect.Quote(sum.Name)
		}
	}
	return t, err
}
