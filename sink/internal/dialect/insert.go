package dialect

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"strings"
)

// Insert writes rows with multi-row INSERTs. The full-sized statement is prepared once.
func Insert(ctx context.Context, tx *sql.Tx, d Core, table string, columns []string, rows iter.Seq[[]any]) error {
	statement := func(values int) string {
		row := "(?" + strings.Repeat(", ?", len(columns)-1) + ")"
		return d.Rewrite(fmt.Sprintf("INSERT INTO %s (%s) VALUES %s%s",
			d.Table(table), List(columns, d.Quote), row, strings.Repeat(", "+row, values/len(columns)-1)))
	}
	batch := make([]any, 0, max(1, d.Traits().Markers/len(columns))*len(columns))
	var full *sql.Stmt
	for row := range rows {
		batch = append(batch, row...)
		if len(batch) < cap(batch) {
			continue
		}
		if full == nil {
			var err error
			if full, err = tx.PrepareContext(ctx, statement(len(batch))); err != nil { //nolint:sqlclosecheck // ends with tx
				return err
			}
		}
		if _, err := full.ExecContext(ctx, batch...); err != nil {
			return err
		}
		batch = batch[:0]
	}
	if len(batch) == 0 {
		return nil
	}
	_, err := tx.ExecContext(ctx, statement(len(batch)), batch...)
	return err
}

// InsertLoad writes a bucket's rows with Insert.
func InsertLoad(ctx context.Context, tx *sql.Tx, d Core, table string, l Load) error {
	var names []string
	values := make([]any, len(l.Shared)+len(l.Columns))
	for i, shared := range l.Shared {
		names, values[i] = append(names, shared.Name), d.Bind(shared.Type, shared.Value)
	}
	for _, c := range l.Columns {
		names = append(names, c.Name)
	}
	return Insert(ctx, tx, d, table, names, func(yield func([]any) bool) {
		own := values[len(l.Shared):]
		for row := range l.Rows {
			for i, v := range row {
				own[i] = nil
				if !v.IsNull() {
					own[i] = d.Bind(l.Columns[i].Type, v)
				}
			}
			if !yield(values) {
				return
			}
		}
	})
}
