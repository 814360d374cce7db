package main

import (
	"context"
	"database/sql"
	"fmt"
)

// totals are what some messages add up to. A lost or doubled message changes them.
type totals struct{ Rows, Units, Cents, IDs int64 }

func (t *totals) add(more totals) {
	*t = totals{t.Rows + more.Rows, t.Units + more.Units, t.Cents + more.Cents, t.IDs + more.IDs}
}

// A tally has the SQL expressions that compute a table's totals. ids is empty for a table without ids.
type tally struct{ table, rows, units, money, ids string }

func salesIn(table string) tally {
	return tally{table: table, rows: "count(*)", units: "sum(qty)", money: "sum(price)", ids: "sum(txn_id)"}
}

func (t tally) check(ctx context.Context, db *sql.DB, want totals) error {
	if t.ids == "" {
		t.ids, want.IDs = "0", 0
	}
	whole := func(expression string) string { return "CAST(round(coalesce(" + expression + ", 0)) AS bigint)" }
	query := fmt.Sprintf("SELECT %s, %s, %s, %s FROM %s", whole(t.rows), whole(t.units), whole(t.money+" * 100"), whole(t.ids), t.table)
	var got totals
	if err := db.QueryRowContext(ctx, query).Scan(&got.Rows, &got.Units, &got.Cents, &got.IDs); err != nil {
		return fmt.Errorf("add up %s: %w", t.table, err)
	}
	if got != want {
		return fmt.Errorf("%s holds %+v, but the messages hold %+v", t.table, got, want)
	}
	return nil
}

// queryAll returns every row of a query. fields returns the scan destinations for one row.
func queryAll[T any](ctx context.Context, db *sql.DB, query string, fields func(*T) []any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
