package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const shopFeed = `
name: shop
source: {nats: {stream: SHOP, subject: shop}}
event_time: happened_at
record_type: kind
columns: {kind: text(16), happened_at: {type: timestamp, from: at}, product: text(16)}
records:
  product: {columns: {title: text(80), list_price: "decimal(12,2)"}}
  sale: {columns: {quantity: int}}
deliver:
  fact_shop_sale: {kind: fact, record: sale, columns: [quantity], dimensions: {dim_article: {key: [product], copy: [list_price]}}}
  dim_article: {kind: dimension, record: product, key: [product], attributes: [title, list_price], history: true}`

// repricedSales has each sale follow a new price for one of five products. Its quantity is that price.
func repricedSales(count int) (messages []string) {
	for n := 1; n <= count; n++ {
		at := time.Date(2026, time.March, 1, 0, n, 0, 0, time.UTC).Format(time.RFC3339)
		messages = append(messages,
			fmt.Sprintf(`{"kind":"product","at":%q,"product":"P%d","title":"Rye bread","list_price":%d}`, at, n%5, n),
			fmt.Sprintf(`{"kind":"sale","at":%q,"product":"P%d","quantity":%d}`, at, n%5, n))
	}
	return messages
}

func (s *site) expectRepricedSales(count int) {
	s.t.Helper()
	s.expect("SELECT COUNT(*), COUNT(valid_to) FROM dim_article WHERE article_key <> 0", fmt.Sprint(count, count-5))
	s.expect(`SELECT COUNT(*), COUNT(DISTINCT quantity) FROM fact_shop_sale f JOIN dim_article d ON d.article_key = f.article_key
		WHERE f.list_price = quantity AND d.list_price = quantity AND d.valid_from = f.happened_at`, fmt.Sprint(count, count))
	s.run("verify")
}

// The fact comes first in the file, with the dimension's priority. An odd bucket size separates prices from their
// sales.
func TestMasterDataGoesAheadOfFactsThroughManyLoadersAndACrash(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.useFeed(shopFeed)
		s.set("LOADERS=6", "BUCKET_SIZE=11", "LOG_LEVEL=debug")
		s.publish("shop", repricedSales(150)...)
		s.set("ROLES=loader")
		s.run("run", "--drain")
		s.set("ROLES=")
		crashed := s.start("run")
		crashed.awaitLog("bucket delivered")
		crashed.kill()
		s.publish("shop", repricedSales(300)[300:]...)
		s.run("run", "--drain")
		s.expectRepricedSales(300)
	})
}

func TestShopSample(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("FEEDS="+s.samples("feeds/shop.yaml")[0], "BUCKET_SIZE=11")
		s.publish("shop", repricedSales(20)...)
		s.run("run", "--drain")
		s.expectRepricedSales(20)
	})
}

func TestAFactCopiesFromTheDimensionOfAnotherFeed(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const feed = "name: %s\nsource: {files: {path: none}}\nformat: csv\nevent_time: ts\ncolumns: {ts: timestamp, till: int, %s}\ndeliver: {%s}"
		s.write("tills.yaml", fmt.Sprintf(feed, "tills", "zone: text(8)", "dim_till: {kind: dimension, key: till, attributes: zone, history: true}"))
		s.set("FEEDS=" + filepath.Dir(s.write("rings.yaml",
			fmt.Sprintf(feed, "rings", "n: int", "fact_ring: {kind: fact, columns: n, dimensions: {dim_till: {key: till, copy: zone}}}"))))
		load := func(feed string, lines ...string) { s.load(feed, s.write(feed+".csv", strings.Join(lines, "\n"))) }
		load("rings", "ts,till,n", "2026-03-01 09:00:00,9,1")
		load("tills", "ts,till,zone", "2026-03-01 08:00:00,9,north", "2026-03-01 10:00:00,9,south")
		load("rings", "ts,till,n", "2026-03-01 09:30:00,9,2", "2026-03-01 10:30:00,9,3")
		s.expect("SELECT n, f.zone, d.zone FROM fact_ring f JOIN dim_till d ON d.till_key = f.till_key ORDER BY n",
			"1 north north, 2 north north, 3 south south")
	})
}
