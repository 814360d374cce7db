package delivering

import (
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control/heartbeat"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// ChangeTests are the cases for changes to a feed.
var ChangeTests = rig.Tests{
	"a new column, measure and dimension": additions,
	"longer text":                         longerText,
	"wider types":                         widerTypes,
	"an integer becomes a decimal":        integerToDecimal,
	"a column is removed":                 removedColumn,
	"refusals":                            refusals,
	"an earlier version yields":           earlierYields,
	"an outdated feed stops":              outdatedFeed,
	"the plan is what registering runs":   planMatches,
	"tables made from a plan":             plannedTables,
}

var tipsFeed = rig.Edited("  qty: int\n", "  tip: int\n  qty: int\n", "[txn, qty,", "[txn, tip, qty,",
	"{sales: count,", "{tips: sum(tip), mean_tip: avg(tip), sales: count,", "{key: [till]}", "{key: [till], attributes: [tip]}\n      dim_txn: {key: [txn]}")

func additions(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	g.Load(rig.Sales(1, 1)...)
	g.Deliver()
	for txn := 2; txn <= 4; txn++ {
		g.Load(rig.Sales(txn, txn)...)
	}
	g = s.Start(tipsFeed)
	g.Send("5|T1|2026-03-01 10:30:00|7|2|1.25")
	g.ExpectSales(5)
	s.Expect("SELECT f.txn, f.tip, d.txn FROM {fact_sales} f JOIN {dim_txn} d ON d.txn_key = COALESCE(f.txn_key, 0)",
		"1|NULL|NULL", "2|NULL|2", "3|NULL|3", "4|NULL|4", "5|7|5")
	s.Expect("SELECT till, tips, mean_tip FROM {till_hours}", "T0|NULL|NULL", "T1|NULL|NULL") // both had earlier rows
	s.Expect("SELECT till, tip FROM {dim_till}", "NULL|NULL", "T0|NULL", "T1|7")
}

// widen changes column types while one bucket is delivered and another is staged.
func widen(s *rig.Site, file, row string) {
	g := s.Start(rig.SalesFeed)
	g.Load(rig.Sales(1, 1)...)
	g.Finish()
	g.Load(rig.Sales(3, 3)...)
	g = s.Start(file)
	g.Load(rig.Numbered(5, row)...)
	g.Finish()
}

func longerText(s *rig.Site) {
	widen(s, rig.Edited("text(8)", "text(20)"), "5|a rather long name|2026-03-01 10:00:00|1|1")
	s.Expect("SELECT till, takings FROM {till_hours}", "T1|2.5", "a rather long name|1")
}

func widerTypes(s *rig.Site) {
	s.Need(rig.WidenNumbers)
	widen(s, rig.Edited("text(8)", "text(20)", "decimal(12,2)", "decimal(20,4)"), "5|a long name|2026-03-01 10:00:00|1|1234567890123456.7891")
	s.Expect("SELECT till, takings, mean_price FROM {till_hours}", "T1|2.5|1.25", "a long name|1234567890123456.7891|1234567890123456.7891")
	s.Expect("SELECT till, price FROM {fact_sales} f JOIN {dim_till} d ON d.till_key = f.till_key", "T1|1.25", "T1|1.25", "a long name|1234567890123456.7891")
}

func integerToDecimal(s *rig.Site) {
	s.Need(rig.WidenNumbers)
	widen(s, rig.Edited("qty: int", "qty: decimal(20,2)"), "5|T1|2026-03-01 10:00:00|123456789012345678.91|1")
	s.Expect("SELECT units FROM {till_hours}", "123456789012345682.91")
	s.Expect("SELECT qty FROM {fact_sales}", "2", "2", "123456789012345678.91")
}

func removedColumn(s *rig.Site) {
	g := s.Start(tipsFeed)
	g.Send("1|T1|2026-03-01 10:30:00|7|2|1.25")
	_, err := migrate.Register(s.Ctx, g.Store, s.Parse(rig.SalesFeed))
	s.Refused(err, `"tip" is gone`, "1 undelivered")
	g.Deliver()
	g = s.Start(rig.SalesFeed)
	g.Load(rig.Sales(2, 2)...)
	g.ExpectSales(2)
	s.Expect("SELECT txn, tip FROM {fact_sales}", "1|7", "2|NULL")
}

func refusals(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	g.Load(rig.Sales(1, 1)...)
	s.Exec("CREATE TABLE {theirs} (n INTEGER)")
	for reason, file := range map[string]string{
		"text(4) cannot hold":                  rig.Edited("text(8)", "text(4)"),
		"decimal(12,3) cannot hold":            rig.Edited("decimal(12,2)", "decimal(12,3)"),
		"text(30) cannot hold":                 rig.Edited("txn: bigint", "txn: text(30)"),
		"only in case":                         rig.Edited("qty", "QTY"),
		`would gain the column "txn"`:          rig.Edited("by: [till]", "by: [till, txn]"),
		`dim_till would lose the column`:       rig.Edited("key: [till]", "key: [txn]"),
		"would become max(qty)":                rig.Edited("sum(qty)", "max(qty)"),
		"the start of each day":                rig.Edited("every: hour", "every: day"),
		"did not make it":                      rig.Edited("fact_sales", "theirs"),
		"feed sales has a deliverer":           rig.Edited("name: sales", "name: other"),
		"would have the same names":            strings.Replace(rig.SalesColumns, "sales", "sales_1", 1),
		"staged buckets have \"ts\" as theirs": strings.Replace(rig.SalesColumns, "event_time: ts", "event_time: paid", 1) + "  paid: timestamp",
	} {
		_, err := migrate.Register(s.Ctx, g.Store, s.Parse(file))
		s.Refused(err, "feed.yaml", reason)
	}
	s.Expect("SELECT feed, feed_version FROM ctrl_feed_version", "sales|1")
	g.ExpectSales(1)
}

func earlierYields(s *rig.Site) {
	s.Start(rig.SalesFeed)
	later := s.Start(rig.SalesFeed + rig.SalesCopy)
	s.Must(heartbeat.Report(s.Ctx, later.Store, "sales", heartbeat.Gateway{Name: "later", FileVersion: 2}))
	s.Equal("while the later one runs", s.Start(rig.SalesFeed).Feed.Version, int64(2))
	s.Must(heartbeat.Leave(s.Ctx, later.Store, "later"))
	later.Load(rig.Sales(1, 1)...)
	s.Equal("while its buckets wait", s.Start(rig.SalesFeed).Feed.Version, int64(2))
	later.Deliver()
	s.Equal("once nothing is lost", s.Start(rig.SalesFeed).Feed.Version, int64(3))

	s.Start(rig.Edited("text(8)", "text(20)"))
	s.Equal("once the tables have outgrown it", s.Start(rig.SalesFeed).Feed.Version, int64(4))
	_, err := migrate.Apply(s.Ctx, later.Store, s.Parse(rig.SalesFeed))
	s.Refused(err, "text(8) cannot hold")
}

func outdatedFeed(s *rig.Site) {
	old := s.Start(rig.SalesFeed)
	old.Load(rig.Sales(1, 1)...)
	load := old.Reserve(rig.Sales(2, 2)...)
	g := s.Start(tipsFeed)
	s.FailsWith(old.Ledger.Commit(s.Ctx, load, nil), sink.ErrFeedChanged)
	_, err := old.Ledger.Refresh(s.Ctx)
	s.FailsWith(err, sink.ErrFeedChanged)
	_, _, err = old.Deliverer("fact_sales").DeliverNext(s.Ctx)
	s.FailsWith(err, sink.ErrFeedChanged)
	g.ExpectSales(1)
}

// planMatches migrates one database by running the plan and another by registering the feed, and compares the results.
func planMatches(s *rig.Site) {
	planned := rig.NewSite(s.T, s.Harness)
	var layouts [2][]string
	for i, at := range []*rig.Site{s, planned} {
		g := at.Start(rig.SalesFeed)
		g.Load(rig.Sales(1, 1)...)
		if at == planned {
			at.RunScript(rig.PlanFor(at, g.Store, tipsFeed))
			at.Equal("the plan once it has run", rig.PlanFor(at, g.Store, tipsFeed), []string{})
		}
		g = at.Start(tipsFeed)
		at.Equal("the plan once registered", rig.PlanFor(at, g.Store, tipsFeed), []string{})
		g.Send("2|T1|2026-03-01 10:30:00|7|2|1.25")
		g.ExpectSales(2)
		layouts[i] = append(at.Query("SELECT * FROM ctrl_column"), at.Query("SELECT * FROM {till_hours}")...)
	}
	s.Equal("the planned tables", layouts[1], layouts[0])
}

func plannedTables(s *rig.Site) {
	statements, err := migrate.PlanEmpty(s.Ctx, s.Harness.Database, s.URL, []*schema.Feed{s.Parse(rig.SalesFeed)})
	s.Must(err)
	s.Equal("the plan for an empty database", rig.PlanFor(s, s.Open(), rig.SalesFeed), statements)
	s.RunScript(statements)
	g := s.Start(rig.SalesFeed)
	g.Load(rig.Sales(1, 3)...)
	g.ExpectSales(3)
}
