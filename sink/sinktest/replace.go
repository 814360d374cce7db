package sinktest

import (
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/sink/backup"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/deliver"
)

// factTotal rests on the fact: its undo subtracts what the fact has of the bucket.
const factTotal = `
  total:
    kind: sql
    priority: 3
    setup: [create table total (units bigint), insert into total values (0)]
    sql: update total set units = units + (select sum(qty) from fact_sales where bucket_id = {{bucket_id}})
    undo: update total set units = units - (select sum(qty) from fact_sales where bucket_id = {{bucket_id}})
`

// awaitingReplacement delivers two sales of 1.25, and replays them at 2.00 without delivering that.
func awaitingReplacement(s *site, file string) (g *gateway, sh *shelf, id int64) {
	g, sh = s.start(file), new(shelf)
	id = sh.load(g, sales(1, 2)...)
	g.finish()
	sh.reread("|1.25", "|2.00")
	sh.replay(g, id)
	return g, sh, id
}

func (g *gateway) expectTakings(want string) {
	g.Helper()
	g.expect("SELECT SUM(price) FROM {fact_sales} UNION ALL SELECT SUM(takings) FROM {till_hours}", strings.Split(want, " ")...)
	g.verify()
}

func failedReplacement(s *site) {
	g, sh := s.start(salesFeed), new(shelf)
	id := sh.load(g, numbered(1, sale("1|A", "1"), sale("2|A", "2"))...)
	g.finish()
	s.exec("CREATE UNIQUE INDEX obstacle ON {fact_sales} (qty)")
	sh.buckets[id].messages = numbered(1, sale("1|A", "5"), sale("2|A", "5"))
	sh.replay(g, id)
	s.equal("failed", g.deliverNext("fact_sales").Failure != nil, true)
	s.expect("SELECT qty FROM {fact_sales}", "1", "2")
	s.expect("SELECT units FROM {till_hours}", "3")
	g.verify()

	sh.buckets[id].messages = numbered(1, sale("1|A", "5"), sale("2|A", "6"))
	sh.replay(g, id)
	s.must(deliver.RetryFailed(s.ctx, g.feed))
	g.finish()
	s.expect("SELECT qty FROM {fact_sales}", "5", "6")
	s.expect("SELECT units FROM {till_hours}", "11")
	s.expect("SELECT row_count, retracted_count FROM ctrl_deliverer", "2|2", "2|2")
}

func pausedReplacement(s *site) {
	g, _, _ := awaitingReplacement(s, salesFeed)
	g.expectTakings("2.5 2.5")
	_, err := action.Pause(s.ctx, g.store, "sales", "till_hours", action.Author{})
	s.must(err)
	g.deliver()
	g.expectTakings("4 2.5")
	_, err = action.Resume(s.ctx, g.store, "sales", "till_hours", action.Author{})
	s.must(err)
	g.finish()
	g.expectTakings("4 4")
}

func retractedBeforeReplacement(s *site) {
	g, _, id := awaitingReplacement(s, salesFeed)
	g.drain("fact_sales")
	s.equal("undone", g.retract(id), []string{"till_hours 2", "fact_sales 2"})
	g.finish()
	g.expectTakings("NULL NULL")
	s.expect("SELECT row_count FROM ctrl_deliverer", "0", "0")
}

func removedBeforeReplacement(s *site) {
	_, sh, id := awaitingReplacement(s, salesFeed)
	s.start(salesColumns + salesFact).deliver()
	g := s.start(salesFeed + "    description: back again\n")
	g.finish()
	g.expectTakings("4 2.5")
	sh.replay(g, id)
	g.finish()
	g.expectTakings("4 4")
}

func undoRemovedBeforeReplacement(s *site) {
	g, sh := s.start(largeSales), new(shelf)
	id := sh.load(g, numbered(1, sale("1|A", "5"))...)
	g.finish()
	sh.replay(g, id)
	withoutUndo, _, _ := strings.Cut(largeSales, "    undo:")
	g = s.start(withoutUndo)
	s.mentions(fmt.Sprint(g.deliverNext("large_sales").Failure), "no undo")
	s.equal("passed over", len(sh.replay(g, id).PassedOver), 1)
	g.finish()
	s.expect("SELECT txn FROM {large_sales}", "1")
}

func undoSeesTheOldFacts(s *site) {
	const units = "SELECT SUM(qty) FROM {fact_sales} UNION ALL SELECT SUM(units) FROM {till_hours} UNION ALL SELECT units FROM {total}"
	g, sh := s.start(salesFeed+factTotal), new(shelf)
	id := sh.load(g, sales(1, 2)...)
	g.finish()
	sh.reread("|2|", "|7|")
	sh.replay(g, id)
	_, err := action.Pause(s.ctx, g.store, "sales", "total", action.Author{})
	s.must(err)
	s.mentions(fmt.Sprint(g.deliverNext("fact_sales").Failure), "total", "paused")
	s.expect(units, "4", "4", "4")
	_, err = action.Resume(s.ctx, g.store, "sales", "total", action.Author{})
	s.must(err)
	s.must(deliver.RetryFailed(s.ctx, g.feed))
	g.finish()
	s.expect(units, "14", "14", "14")
}

func replacedInEveryView(s *site) {
	g, sh := s.start(liveFeed), new(shelf)
	id := sh.load(g, sales(1, 2)...)
	g.finish()
	g.moveIn(historyDue)
	sh.reread("|T", "|X")
	sh.replay(g, id)
	s.expectLevels(2, 2, 2)
	g.finish()
	s.expectLevels(2, 2, 2)
	s.expect("SELECT till FROM {live_history}", "X0", "X1")
}

func backupAroundReplacement(s *site) {
	g, sh := s.start(`
name: days
event_time: ts
columns: {ts: timestamp, n: int}
deliver: {fact_day: {kind: fact, partition: day, columns: [n]}}`), new(shelf)
	id := sh.load(g, numbered(1, "2020-03-01 10:00:00|1", "2020-03-01 11:00:00|2")...)
	g.finish()
	file := new(memoryFile)
	g.backUp(file, backup.RowCounts{Rows: 2})
	sh.reread("2020-03-01 11", "2020-03-02 11")
	sh.replay(g, id)
	g.restore(file, backup.RowCounts{Rows: 2})
	g.verify()

	g.finish()
	s.equal("the backup is current", g.isBackedUp(file), false)
	g.restore(file, backup.RowCounts{Void: 2})
	s.expect("SELECT ts, n FROM {fact_day}", "2020-03-01 10:00:00|1", "2020-03-02 11:00:00|2")
	g.verify()
}

func noEventsLeft(s *site) {
	g, sh := s.start(articlesFeed), new(shelf)
	sh.load(g, numbered(1, priced("A", 1, "1"))...)
	id := sh.load(g, numbered(2, priced("A", 2, "2"), priced("B", 2, "3"), priced("C", 2, "4"), priced("C", 3, "5"))...)
	sh.load(g, numbered(6, sold("C", 4, 1))...)
	g.finish()
	first := sh.buckets[id].messages
	sh.buckets[id].messages = []message{refused(2), refused(3), refused(4), refused(5)}
	sh.replay(g, id)
	g.finish()
	s.expect("SELECT sku, price FROM {bg_log_dim_article}", "A|1")
	s.expect(articleVersions, during("A|1", 1, 0), "C|NULL|NULL|NULL") // a fact refers to C

	sh.buckets[id].messages = first
	sh.replay(g, id)
	g.finish()
	s.expect(articleVersions, during("A|1", 1, 2), during("A|2", 2, 0), during("B|3", 2, 0), during("C|4", 2, 3), during("C|5", 3, 0))
	s.expect(soldAt, "1|5|5")
}

func partlyPublished(s *site) {
	g, sh := s.start(outboundFeed), new(shelf)
	out := g.receive("out")
	out.trouble = troubleAt("3", errCrash)
	id := sh.load(g, sales(1, 3)...)
	s.failsWith(g.deliverNext("out").Failure, errCrash)

	sh.buckets[id].messages[0] = refused(1) // sale 3 would get the id that sale 2 has gone out under
	_, err := sh.tryReplay(g, id)
	s.refused(err, "out has begun to send")

	sh.buckets[id].messages = sales(1, 3)
	sh.replay(g, id)
	out.trouble = nil
	s.must(deliver.RetryFailed(s.ctx, g.feed))
	g.finish()
	s.equal("sent", out.rows, numbers(1, 3))
}
