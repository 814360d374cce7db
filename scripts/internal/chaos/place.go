package main

import (
	"context"
	"fmt"
	"iter"
	"regexp"
	"time"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

// A place is a table, folder or stream that a feed's sales must reach.
type place struct {
	name string
	read func(context.Context, *site, *book) error
	// derive computes the rows that the place must have, from the loaded sales in their order. If it is nil, the place
	// must have each sale.
	derive derivation
}

type derivation func(iter.Seq[pos.Sale]) []string

// salesIn returns a place for a table or a join that has all the columns of a sale.
func salesIn(name, from string) place {
	return place{name: name, read: func(ctx context.Context, s *site, b *book) error {
		var sale pos.Sale
		var at int64
		return s.each(ctx, "SELECT txn_id, terminal, product, customer, store, qty, cents(price), seconds(ts) FROM "+from,
			[]any{&sale.ID, &sale.Terminal, &sale.Product, &sale.Customer, &sale.Store, &sale.Quantity, &sale.Cents, &at},
			func() {
				sale.At = time.Unix(at, 0).UTC()
				b.addSale(sale)
			})
	}}
}

// rowsOf returns a place for a query that returns each row as a single text.
func rowsOf(name, query string, derive derivation) place {
	return place{name: name, derive: derive, read: func(ctx context.Context, s *site, b *book) error {
		var row string
		return s.each(ctx, query, []any{&row}, func() { b.addRow(row) })
	}}
}

// star returns the fact and the aggregate, which every feed has.
func (f *feed) star() []place {
	return []place{
		salesIn(f.fact(), f.fact()+" JOIN dim_terminal USING (terminal_key) JOIN dim_item USING (item_key)"),
		rowsOf(f.aggregate(), "SELECT terminal || ' ' || seconds(period_start) || ' ' || sales || ' ' || CAST(units AS bigint) || ' ' || cents(takings) FROM "+
			f.aggregate(), f.hourlyTakings),
	}
}

func (f *feed) hourlyTakings(sales iter.Seq[pos.Sale]) (rows []string) {
	type hour struct {
		terminal string
		start    int64
	}
	type takings struct{ sales, units, cents int }
	hours := map[hour]takings{}
	for sale := range sales {
		key := hour{sale.Terminal, f.eventTime(sale).Truncate(time.Hour).Unix()}
		sum := hours[key]
		hours[key] = takings{sum.sales + 1, sum.units + sale.Quantity, sum.cents + sale.Cents}
	}
	for key, sum := range hours {
		rows = append(rows, fmt.Sprintf("%s %d %d %d %d", key.terminal, key.start, sum.sales, sum.units, sum.cents))
	}
	return rows
}

var centsOf, secondsOf = regexp.MustCompile(`cents\((\w+)\)`), regexp.MustCompile(`seconds\((\w+)\)`)

// each runs a query, in which cents(column) and seconds(column) give a decimal and a time as whole numbers.
func (s *site) each(ctx context.Context, query string, fields []any, use func()) error {
	seconds := "CAST(extract(epoch FROM $1) AS bigint)"
	if s.setup == embedded {
		seconds = "unixepoch($1)"
	}
	query = secondsOf.ReplaceAllString(centsOf.ReplaceAllString(query, "CAST(round($1 * 100) AS bigint)"), seconds)
	rows, err := s.db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		use()
	}
	return rows.Err()
}
