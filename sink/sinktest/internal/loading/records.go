package loading

import (
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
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

// RecordTests are the cases for record types.
var RecordTests = rig.Tests{
	"a deliverer takes the type that it names": func(s *rig.Site) {
		g := s.Start(shopFeed)
		g.Send("sale|2026-03-01 10:00:00|2|T1|NULL", "buyer's return|2026-03-02 10:00:00|7|NULL|stale", "sale|2026-03-01 11:00:00|3|T2|NULL")
		g.Send("sale|2026-03-01 12:00:00|4|T1|NULL")
		g.Finish()
		s.Expect("SELECT qty FROM {fact_sale}", "2", "3", "4")
		s.Expect("SELECT qty, cause FROM {fact_return}", "7|stale")
		s.Expect("SELECT units FROM {sale_days}", "9")
		s.Expect("SELECT name, row_count FROM ctrl_deliverer", "fact_sale|3", "fact_return|1", "fact_event|4", "sale_days|3")
		s.Expect(`SELECT b.row_count FROM ctrl_bucket_deliverer b JOIN ctrl_deliverer d ON d.deliverer_id = b.deliverer_id
			WHERE d.name = 'fact_return'`, "1", "0")
	},

	"rows staged without a type are not passed over": func(s *rig.Site) {
		s.Start("name: shop\nevent_time: ts\ncolumns: {ts: timestamp, qty: int}\ndeliver: {fact_event: {kind: fact}}").Send("2026-03-01 10:00:00|2")
		_, err := migrate.Register(s.Ctx, s.Open(), s.Parse(shopFeed))
		s.Mentions(fmt.Sprint(err), `lack the record type "kind"`, "run --drain")
	},

	"unread fields add up, within bounds, until the feed changes": func(s *rig.Site) {
		g := s.Start(rig.SalesFeed)
		many := map[string]int64{"tip": 2, "a" + strings.Repeat("ü", 300): 1}
		for i := range 300 {
			many[fmt.Sprint("key", i)] = 1
		}
		for i, unread := range []map[string]int64{{"tip": 3}, many} {
			load := g.Reserve(rig.Sales(i+1, i+1)...)
			load.Unread = unread
			g.Commit(load)
		}
		unread := g.Status().Unread
		s.Equal("fields", len(unread), 100)
		s.Equal("the commonest", fmt.Sprint(unread[0].Field, " ", unread[0].Count), "tip 5")
		s.Equal("fields after a change", len(s.Start(rig.SalesColumns+"  tip: int\n"+rig.SalesFact+rig.SalesHours).Status().Unread), 0)
	},
}
