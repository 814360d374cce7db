package rig

import (
	"fmt"
)

// ArticlesFeed has both master data and sales, with deliverers of the same priority.
const ArticlesFeed = `
name: articles
event_time: ts
record_type: kind
columns: {kind: text(8), ts: timestamp, sku: text(16)}
records:
  price: {columns: {price: "decimal(12,2)"}}
  sale: {columns: {qty: int}}
deliver:
  fact_sold: {kind: fact, record: sale, columns: [qty], dimensions: {dim_article: {key: [sku], copy: [price]}}}
  dim_article: {kind: dimension, record: price, key: [sku], attributes: [price], history: true}
`

const (
	// ArticleVersions selects every version of every article.
	ArticleVersions = "SELECT sku, price, valid_from, valid_to FROM {dim_article} WHERE article_key <> 0"
	// SoldAt selects each sale's quantity, the price that it copied, and the price of the version that it refers to.
	SoldAt = "SELECT f.qty, f.price, d.price FROM {fact_sold} f JOIN {dim_article} d ON d.article_key = f.article_key"
)

// OClock returns a full hour of the tests' day.
func OClock(hour int) string { return fmt.Sprintf("2026-03-01 %02d:00:00", hour) }

// Priced returns a price record of ArticlesFeed.
func Priced(sku string, hour int, price string) string {
	return fmt.Sprintf("price|%s|%s|%s|NULL", OClock(hour), sku, price)
}

// Sold returns a sale record of ArticlesFeed.
func Sold(sku string, hour, qty int) string {
	return fmt.Sprintf("sale|%s|%s|NULL|%d", OClock(hour), sku, qty)
}

// During formats a member's version as an expected row. An until of 0 means the current version.
func During(member string, from, until int) string {
	if until == 0 {
		return member + "|" + OClock(from) + "|" + Null
	}
	return member + "|" + OClock(from) + "|" + OClock(until)
}
