package sinktest

import (
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/sink/migrate"
)

const shopFeed = `
name: shop
event_time: ts
record_type: kind
columns: {kind: text(16), ts: timestamp, qty: int}
records:
  sale: {columns: {till: text(8)}}
  "buyer's return": {columns: {cause: text(8)}}
deliver:
  fact_sale: {kind: fact, record: sale, partition: day, columns: [qty], dimensions: {dim_till: {key: [till]}}}
  fact_return: {kind: fact, record: "buyer's return", partition: day, columns: [qty, cause]}
  fact_event: {kind: fact, columns: [kind]}
  sale_days: {kind: aggregate, record: sale, every: day, measures: {units: sum(qty)}}
`

var recordTests = tests{
	"a deliverer takes the type that it names": func(s *site) {
		g := s.start(shopFeed)
		g.send("sale|2026-03-01 10:00:00|2|T1|NULL", "buyer's return|2026-03-02 10:00:00|7|NULL|stale", "sale|2026-03-01 11:00:00|3|T2|NULL")
		g.send("sale|2026-03-01 12:00:00|4|T1|NULL")
		g.finish()
		s.expect("SELECT qty FROM {fact_sale}", "2", "3", "4")
		s.expect("SELECT qty, cause FROM {fact_return}", "7|stale")
		s.expect("SELECT units FROM {sale_days}", "9")
		s.expect("SELECT name, row_count FROM ctrl_deliverer", "fact_sale|3", "fact_return|1", "fact_event|4", "sale_days|3")
		s.expect(`SELECT b.row_count FROM ctrl_bucket_deliverer b JOIN ctrl_deliverer d ON d.deliverer_id = b.deliverer_id
			WHERE d.name = 'fact_return'`, "1", "0")
	},

	"rows staged without a type are not passed over": func(s *site) {
		s.start("name: shop\nevent_time: ts\ncolumns: {ts: timestamp, qty: int}\ndeliver: {fact_event: {kind: fact}}").send("2026-03-01 10:00:00|2")
		_, err := migrate.Register(s.ctx, s.open(), s.parse(shopFeed))
		s.mentions(fmt.Sprint(err), `lack the record type "kind"`, "run --drain")
	},

	"unread fields add up, within bounds, until the feed changes": func(s *site) {
		g := s.start(salesFeed)
		many := map[string]int64{"tip": 2, "a" + strings.Repeat("ü", 300): 1}
		for i := range 300 {
			many[fmt.Sprint("key", i)] = 1
		}
		for i, unread := range []map[string]int64{{"tip": 3}, many} {
			load := g.reserve(sales(i+1, i+1)...)
			load.Unread = unread
			g.commit(load)
		}
		unread := g.status().Unread
		s.equal("fields", len(unread), 100)
		s.equal("the commonest", fmt.Sprint(unread[0].Field, " ", unread[0].Count), "tip 5")
		s.equal("fields after a change", len(s.start(salesColumns+"  tip: int\n"+salesFact+salesHours).status().Unread), 0)
	},
}
