package sinktest

import (
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control/heartbeat"
	"github.com/bucketgate/bucketgate/sink/migrate"
)

var changeTests = tests{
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

// edited is salesFeed with each old text replaced by the new one after it.
func edited(oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(salesFeed) }

var tipsFeed = edited("  qty: int\n", "  tip: int\n  qty: int\n", "[txn, qty,", "[txn, tip, qty,",
	"{sales: count,", "{tips: sum(tip), mean_tip: avg(tip), sales: count,", "{key: [till]}", "{key: [till], attributes: [tip]}\n      dim_txn: {key: [txn]}")

func additions(s *site) {
	g := s.start(salesFeed)
	g.load(sales(1, 1)...)
	g.deliver()
	for txn := 2; txn <= 4; txn++ {
		g.load(sales(txn, txn)...)
	}
	g = s.start(tipsFeed)
	g.send("5|T1|2026-03-01 10:30:00|7|2|1.25")
	g.expectSales(5)
	s.expect("SELECT f.txn, f.tip, d.txn FROM {fact_sales} f JOIN {dim_txn} d ON d.txn_key = COALESCE(f.txn_key, 0)",
		"1|NULL|NULL", "2|NULL|2", "3|NULL|3", "4|NULL|4", "5|7|5")
	s.expect("SELECT till, tips, mean_tip FROM {till_hours}", "T0|NULL|NULL", "T1|NULL|NULL") // both had earlier rows
	s.expect("SELECT till, tip FROM {dim_till}", "NULL|NULL", "T0|NULL", "T1|7")
}

// widen has one bucket delivered and another staged when the types change.
func widen(s *site, file, row string) {
	g := s.start(salesFeed)
	g.load(sales(1, 1)...)
	g.finish()
	g.load(sales(3, 3)...)
	g = s.start(file)
	g.load(numbered(5, row)...)
	g.finish()
}

func longerText(s *site) {
	widen(s, edited("text(8)", "text(20)"), "5|a rather long name|2026-03-01 10:00:00|1|1")
	s.expect("SELECT till, takings FROM {till_hours}", "T1|2.5", "a rather long name|1")
}

func widerTypes(s *site) {
	s.need(WidenNumbers)
	widen(s, edited("text(8)", "text(20)", "decimal(12,2)", "decimal(20,4)"), "5|a long name|2026-03-01 10:00:00|1|1234567890123456.7891")
	s.expect("SELECT till, takings, mean_price FROM {till_hours}", "T1|2.5|1.25", "a long name|1234567890123456.7891|1234567890123456.7891")
	s.expect("SELECT till, price FROM {fact_sales} f JOIN {dim_till} d ON d.till_key = f.till_key", "T1|1.25", "T1|1.25", "a long name|1234567890123456.7891")
}

func integerToDecimal(s *site) {
	s.need(WidenNumbers)
	widen(s, edited("qty: int", "qty: decimal(20,2)"), "5|T1|2026-03-01 10:00:00|123456789012345678.91|1")
	s.expect("SELECT units FROM {till_hours}", "123456789012345682.91")
	s.expect("SELECT qty FROM {fact_sales}", "2", "2", "123456789012345678.91")
}

func removedColumn(s *site) {
	g := s.start(tipsFeed)
	g.send("1|T1|2026-03-01 10:30:00|7|2|1.25")
	_, err := migrate.Register(s.ctx, g.store, s.parse(salesFeed))
	s.refused(err, `"tip" is gone`, "1 undelivered")
	g.deliver()
	g = s.start(salesFeed)
	g.load(sales(2, 2)...)
	g.expectSales(2)
	s.expect("SELECT txn, tip FROM {fact_sales}", "1|7", "2|NULL")
}

func refusals(s *site) {
	g := s.start(salesFeed)
	g.load(sales(1, 1)...)
	s.exec("CREATE TABLE {theirs} (n INTEGER)")
	for reason, file := range map[string]string{
		"text(4) cannot hold":                  edited("text(8)", "text(4)"),
		"decimal(12,3) cannot hold":            edited("decimal(12,2)", "decimal(12,3)"),
		"text(30) cannot hold":                 edited("txn: bigint", "txn: text(30)"),
		"only in case":                         edited("qty", "QTY"),
		`would gain the column "txn"`:          edited("by: [till]", "by: [till, txn]"),
		`dim_till would lose the column`:       edited("key: [till]", "key: [txn]"),
		"would become max(qty)":                edited("sum(qty)", "max(qty)"),
		"the start of each day":                edited("every: hour", "every: day"),
		"did not make it":                      edited("fact_sales", "theirs"),
		"feed sales has a deliverer":           edited("name: sales", "name: other"),
		"would have the same names":            strings.Replace(salesColumns, "sales", "sales_1", 1),
		"staged buckets have \"ts\" as theirs": strings.Replace(salesColumns, "event_time: ts", "event_time: paid", 1) + "  paid: timestamp",
	} {
		_, err := migrate.Register(s.ctx, g.store, s.parse(file))
		s.refused(err, "feed.yaml", reason)
	}
	s.expect("SELECT feed, feed_version FROM ctrl_feed_version", "sales|1")
	g.expectSales(1)
}

func earlierYields(s *site) {
	s.start(salesFeed)
	later := s.start(salesFeed + salesCopy)
	s.must(heartbeat.Report(s.ctx, later.store, "sales", heartbeat.Gateway{Name: "later", FileVersion: 2}))
	s.equal("while the later one runs", s.start(salesFeed).feed.Version, int64(2))
	s.must(heartbeat.Leave(s.ctx, later.store, "later"))
	later.load(sales(1, 1)...)
	s.equal("while its buckets wait", s.start(salesFeed).feed.Version, int64(2))
	later.deliver()
	s.equal("once nothing is lost", s.start(salesFeed).feed.Version, int64(3))

	s.start(edited("text(8)", "text(20)"))
	s.equal("once the tables have outgrown it", s.start(salesFeed).feed.Version, int64(4))
	_, err := migrate.Apply(s.ctx, later.store, s.parse(salesFeed))
	s.refused(err, "text(8) cannot hold")
}

func outdatedFeed(s *site) {
	old := s.start(salesFeed)
	old.load(sales(1, 1)...)
	load := old.reserve(sales(2, 2)...)
	g := s.start(tipsFeed)
	s.failsWith(old.ledger.Commit(s.ctx, load, nil), sink.ErrFeedChanged)
	_, err := old.ledger.Refresh(s.ctx)
	s.failsWith(err, sink.ErrFeedChanged)
	_, _, err = old.deliverer("fact_sales").DeliverNext(s.ctx)
	s.failsWith(err, sink.ErrFeedChanged)
	g.expectSales(1)
}

func (s *site) plan(store *sink.Store, file string) []string {
	s.Helper()
	statements, err := migrate.Plan(s.ctx, store, []*schema.Feed{s.parse(file)})
	s.must(err)
	return statements
}

// planMatches changes one database by its plan and another by registering, and compares what comes of them.
func planMatches(s *site) {
	planned := newSite(s.T, s.harness)
	var layouts [2][]string
	for i, at := range []*site{s, planned} {
		g := at.start(salesFeed)
		g.load(sales(1, 1)...)
		if at == planned {
			at.runScript(at.plan(g.store, tipsFeed))
			at.equal("the plan once it has run", at.plan(g.store, tipsFeed), []string{})
		}
		g = at.start(tipsFeed)
		at.equal("the plan once registered", at.plan(g.store, tipsFeed), []string{})
		g.send("2|T1|2026-03-01 10:30:00|7|2|1.25")
		g.expectSales(2)
		layouts[i] = append(at.query("SELECT * FROM ctrl_column"), at.query("SELECT * FROM {till_hours}")...)
	}
	s.equal("the planned tables", layouts[1], layouts[0])
}

func plannedTables(s *site) {
	statements, err := migrate.PlanEmpty(s.ctx, s.harness.Database, s.url, []*schema.Feed{s.parse(salesFeed)})
	s.must(err)
	s.equal("the plan for an empty database", s.plan(s.open(), salesFeed), statements)
	s.runScript(statements)
	g := s.start(salesFeed)
	g.load(sales(1, 3)...)
	g.expectSales(3)
}
