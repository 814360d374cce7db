package rig

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bucketgate/bucketgate/sink/replay"
)

// The feed that most tests run, in parts, so that they can add to its columns and its deliverers.
const (
	SalesColumns = `
name: sales
event_time: ts
columns:
  txn: bigint
  till: text(8)
  ts: timestamp
  qty: int
  price: decimal(12,2)
`
	SalesFact = `
deliver:
  fact_sales:
    kind: fact
    columns: [txn, qty, price]
    dimensions:
      dim_till: {key: [till]}
`
	SalesHours = `
  till_hours:
    kind: aggregate
    priority: 2
    every: hour
    by: [till]
    measures: {sales: count, units: sum(qty), takings: sum(price), mean_price: avg(price)}
`
	SalesFeed = SalesColumns + SalesFact + SalesHours
)

// Sales returns the stream's messages first to last. Each sale's txn is its sequence number.
func Sales(first, last int) []Message {
	var rows []string
	for txn := first; txn <= last; txn++ {
		rows = append(rows, fmt.Sprintf("%d|T%d|2026-03-01 10:%02d:00|2|1.25", txn, txn%2, txn%60))
	}
	return Numbered(first, rows...)
}

// Numbers returns the numbers from first to last, as text.
func Numbers(first, last int) (texts []string) {
	for n := first; n <= last; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

// ExpectSales delivers and cleans, and checks that each sale up to last is in the warehouse exactly once.
func (g *Gateway) ExpectSales(last int) {
	g.Helper()
	g.Finish()
	g.Expect("SELECT txn FROM {fact_sales}", Numbers(1, last)...)
	g.Expect("SELECT SUM(sales), SUM(units) FROM {till_hours}", fmt.Sprintf("%d|%d", last, 2*last))
}

// Figures returns the sum, least, greatest and mean of values that have two decimal places.
func Figures(texts []string) string {
	var values []decimal.Decimal
	for _, text := range texts {
		if text != Null {
			values = append(values, decimal.RequireFromString(text))
		}
	}
	if len(values) == 0 {
		return "NULL|NULL|NULL|NULL"
	}
	slices.SortFunc(values, decimal.Decimal.Cmp)
	sum := decimal.Sum(decimal.Zero, values...)
	return fmt.Sprintf("%s|%s|%s|%s", sum, values[0], values[len(values)-1], sum.DivRound(decimal.NewFromInt(int64(len(values))), 8))
}

// OnlyTillHours is a replay option that replays to the deliverer till_hours alone.
func OnlyTillHours(r *replay.Request) { r.Deliverer = "till_hours" }

// Edited returns SalesFeed with replacements, given as pairs of old and new text.
func Edited(oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(SalesFeed) }

// More deliverers, to add to SalesFeed.
const (
	SalesCopy = "  fact_copy: {kind: fact, columns: [txn]}\n"
	SalesDays = "  sales_days: {kind: aggregate, priority: 3, every: day, measures: {sales: count}}\n"
)

// Sale is a row of SalesFeed with a dedupe key and a qty.
func Sale(key, qty string) string { return key + "|2026-03-01 10:00:00|" + qty + "|1" }

// LargeSales is a feed with an sql deliverer that can be undone.
const LargeSales = SalesColumns + `
deliver:
  large_sales:
    kind: sql
    setup: create table large_sales (bucket_id bigint, txn bigint)
    sql: insert into large_sales select bucket_id, txn from {{bucket}} where qty >= 5
    undo: delete from large_sales where bucket_id = {{bucket_id}}
`
