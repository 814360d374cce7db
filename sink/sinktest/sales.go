package sinktest

import (
	"fmt"
	"strconv"
)

// The feed that most tests run, in parts, so that they can add to its columns and its deliverers.
const (
	salesColumns = `
name: sales
event_time: ts
columns:
  txn: bigint
  till: text(8)
  ts: timestamp
  qty: int
  price: decimal(12,2)
`
	salesFact = `
deliver:
  fact_sales:
    kind: fact
    columns: [txn, qty, price]
    dimensions:
      dim_till: {key: [till]}
`
	salesHours = `
  till_hours:
    kind: aggregate
    priority: 2
    every: hour
    by: [till]
    measures: {sales: count, units: sum(qty), takings: sum(price), mean_price: avg(price)}
`
	salesFeed = salesColumns + salesFact + salesHours
)

// sales returns the messages of the stream from first to last. Each has its place as its txn.
func sales(first, last int) []message {
	var rows []string
	for txn := first; txn <= last; txn++ {
		rows = append(rows, fmt.Sprintf("%d|T%d|2026-03-01 10:%02d:00|2|1.25", txn, txn%2, txn%60))
	}
	return numbered(first, rows...)
}

func numbers(first, last int) (texts []string) {
	for n := first; n <= last; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

// expectSales finishes the feed's work, and finds each sale up to last in the warehouse exactly once.
func (g *gateway) expectSales(last int) {
	g.Helper()
	g.finish()
	g.expect("SELECT txn FROM {fact_sales}", numbers(1, last)...)
	g.expect("SELECT SUM(sales), SUM(units) FROM {till_hours}", fmt.Sprintf("%d|%d", last, 2*last))
}
