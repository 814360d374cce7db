package e2e

import (
	"strings"
	"testing"
)

const ordersFeed = `
name: orders
source: {files: {path: none}}
rows: orders.lines
event_time: ts
columns:
  ts: timestamp
  fee: int
  double_fee: {type: int, expr: 2 * fee}
  total: {type: int, from: orders.total}
  gross: {type: int, expr: total + fee}
  sku: {type: text(4), from: orders.lines.sku}
  qty: {type: int, from: orders.lines.qty}
filter: sku != "skip"
deliver:
  lines: {kind: export, path: lines}
  days:
    kind: aggregate
    every: day
    measures: {fees: sum(fee), doubled: sum(double_fee), totals: sum(total), grosses: sum(gross), units: sum(qty), mean: avg(total)}
  sku_days: {kind: aggregate, every: day, by: [sku], measures: {fees: sum(fee), totals: sum(total)}}`

// The first message has two orders that differ in nothing but their lines.
func TestAnAggregateCountsEachOrdersValueOnce(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.useFeed(ordersFeed)
		orders := s.write("orders.jsonl", strings.Join([]string{
			`{"ts": "2026-03-01", "fee": 1, "orders": [{"total": 30, "lines": [{"sku": "a", "qty": 1}, {"sku": "a", "qty": 2}, {"sku": "b", "qty": 4}]},` +
				` {"lines": [{"sku": "a", "qty": 8}], "total": 30}]}`,
			`{"ts": "2026-03-01", "fee": 100, "orders": [{"total": 600, "lines": [{"sku": "skip"}, {"sku": "b", "qty": 16}, {"sku": "b", "qty": 32}]}]}`,
		}, "\n"))
		s.load("orders", orders)
		s.expect("SELECT fees, doubled, totals, grosses, units, CAST(mean AS int) FROM days", "101 202 660 762 63 220")
		s.expect("SELECT sku, fees, totals FROM sku_days ORDER BY sku", "a 1 60, b 101 630")
		s.run("verify")
		header, _, _ := strings.Cut(s.read(s.glob(s.dir, "lines", "*.csv")[0]), "\n")
		if want := "ts,fee,double_fee,total,gross,sku,qty"; strings.TrimSpace(header) != want {
			s.t.Errorf("exported the columns %q, want %q", header, want)
		}
	})
}
