package main

import (
	_ "embed"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

//go:embed feeds/shop.yaml
var shopFeed string

// pricedSales adds up right only if every sale has copied the price of its own time.
var pricedSales = &workload{
	name: "shop", feed: shopFeed, message: priceOrSaleAt,
	delivered: []tally{{table: "fact_sale", rows: "count(*)", units: "sum(quantity)", money: "sum(price)"}},
}

// priceOrSaleAt gives ten messages a second: a new price for one of 4,000 products, and nine sales of it.
func priceOrSaleAt(i int) ([]byte, totals) {
	second := i / 10
	cents := 100 + second%997
	head := fmt.Sprintf(`"at":"%s","product":"P%d"`, pos.Opening.Add(time.Duration(second)*time.Second).Format(time.RFC3339), second%4000)
	if i%10 == 0 {
		return fmt.Appendf(nil, `{"kind":"price",%s,"price":%d.%02d}`, head, cents/100, cents%100), totals{}
	}
	return fmt.Appendf(nil, `{"kind":"sale",%s,"quantity":%d}`, head, i%10), totals{Rows: 1, Units: int64(i % 10), Cents: int64(cents)}
}
