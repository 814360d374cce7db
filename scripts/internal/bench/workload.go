package main

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

//go:embed feeds/invoices.yaml
var invoicesFeed string

// A workload is a feed, its messages, and where they must end up.
type workload struct {
	name      string // of the feed and its subject; the stream's is in capitals
	feed      string
	message   func(i int) ([]byte, totals)
	delivered []tally
}

func (w *workload) stream() string   { return strings.ToUpper(w.name) }
func (w *workload) consumer() string { return "bucketgate_" + w.name }

var sales = &workload{
	name: "sales", feed: pos.Feed,
	message: saleAt,
	delivered: []tally{
		salesIn("fact_sales"),
		{table: "terminal_hours", rows: "sum(sales)", units: "sum(units)", money: "sum(takings)"},
	},
}

var invoices = &workload{
	name: "invoices", feed: invoicesFeed, message: invoiceAt,
	delivered: []tally{
		{table: "fact_invoice_line", rows: "count(*)", units: "sum(quantity)", money: "sum(amount)"},
		{table: "country_hours", rows: "sum(lines)", units: "sum(units)", money: "sum(revenue)"},
	},
}

func saleAt(i int) ([]byte, totals) {
	s := pos.SaleAt(i)
	return s.JSON(), totals{Rows: 1, Units: int64(s.Quantity), Cents: int64(s.Cents), IDs: s.ID}
}

const linesPerInvoice = 20 // on average

// invoiceAt gives an invoice every two seconds, of 1 to 39 lines, from 4,000 products.
func invoiceAt(i int) ([]byte, totals) {
	countries := [...]string{"United Kingdom", "France", "Germany", "Ireland", "Netherlands", "Norway", "Spain"}
	text := fmt.Appendf(nil, `{"invoice":"%d","at":"%s","country":"%s","customer":%d,"lines":[`, 500_000+i,
		pos.Opening.Add(time.Duration(i)*2*time.Second).Format(time.DateTime), countries[i%len(countries)], 12_000+i*17%4000)
	var sum totals
	for line := range 1 + i*7%(2*linesPerInvoice-1) {
		product, quantity := (i*53+line*101)%4000, 1+(i+line)%12
		cents := 25 + product%1500
		text = fmt.Appendf(text, `{"sku":"%d","description":"GIFT ARTICLE NUMBER %04d","qty":%d,"price":%d.%02d},`,
			20_000+product, product, quantity, cents/100, cents%100)
		sum.add(totals{Rows: 1, Units: int64(quantity), Cents: int64(quantity * cents)})
	}
	return append(text[:len(text)-1], "]}"...), sum
}

// totals are what some messages add up to. A lost or doubled message changes them.
type totals struct{ Rows, Units, Cents, IDs int64 }

func (t *totals) add(more totals) {
	*t = totals{t.Rows + more.Rows, t.Units + more.Units, t.Cents + more.Cents, t.IDs + more.IDs}
}

// A tally holds the SQL expressions that give a table's totals. A table with no ids leaves that one empty.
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

// queryAll returns every row of a query; fields gives the places for one row's columns.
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
