package control

import (
	"context"
	"slices"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

var columnTable = dialect.Table{
	Name: "ctrl_column", PrimaryKey: []string{"table_name", "column_name"},
	Columns: slices.Concat(
		layout.Required(layout.Name, "table_name, column_name"), layout.Required(layout.Word, "column_type"),
		layout.Required(layout.Scope, "meaning"),
	),
}

// RecordedColumns returns the columns that ctrl_column lists for a table, including those that only earlier versions of
// the feed used.
func RecordedColumns(ctx context.Context, r sqldb.Runner, table string) ([]dialect.Column, error) {
	var columns []dialect.Column
	var c dialect.Column
	var typeText string
	err := r.Each(ctx,
		"SELECT column_name, column_type, meaning FROM ctrl_column WHERE table_name = ? ORDER BY column_name",
		sqldb.Args{table}, []any{&c.Name, &typeText, &c.Meaning}, func() (err error) {
			c.Type, err = layout.ParseType(typeText)
			columns = append(columns, c)
			return err
		})
	return columns, err
}
