package replaying

import (
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/sink/backup"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// factTotal is an sql deliverer that depends on the fact: its undo subtracts the bucket's rows in the fact.
const factTotal = `
  total:
    kind: sql
    priority: 3
    setup: [create table total (units bigint), insert into total values (0)]
    sql: update total set units = units + (select sum(qty) from fact_sales where bucket_id = {{bucket_id}})
    undo: update total set units = units - (select sum(qty) from fact_sales where bucket_id = {{bucket_id}})
`

// awaitingReplacement delivers two sales of 1.25, and replays them at 2.00 without delivering that.
func awaitingReplacement(s *rig.Site, file string) (g *rig.Gateway, sh *rig.Shelf, id int64) {
	g, sh = s.Start(file), new(rig.Shelf)
	id = sh.Load(g, rig.Sales(1, 2)...)
	g.Finish()
	sh.Reread("|1.25", "|2.00")
	sh.Replay(g, id)
	return g, sh, id
}

func expectTakings(g *rig.Gateway, want string) {
	g.Helper()
	g.Expect("SELECT SUM(price) FROM {fact_sales} UNION ALL SELECT SUM(takings) FROM {till_hours}", strings.Split(want, " ")...)
	g.Verify()
}

func failedReplacement(s *rig.Site) {
	g, sh := s.Start(rig.SalesFeed), new(rig.Shelf)
	id := sh.Load(g, rig.Numbered(1, rig.Sale("1|A", "1"), rig.Sale("2|A", "2"))...)
	g.Finish()
	g.Obstruct("fact_sales", "qty")
	sh.Buckets[id].Messages = rig.Numbered(1, rig.Sale("1|A", "5"), rig.Sale("2|A", "5"))
	sh.Replay(g, id)
	s.Equal("failed", g.DeliverNext("fact_sales").Failure != nil, true)
	s.Expect("SELECT qty FROM {fact_sales}", "1", "2")
	s.Expect("SELECT units FROM {till_hours}", "3")
	g.Verify()

	sh.Buckets[id].Messages = rig.Numbered(1, rig.Sale("1|A", "5"), rig.Sale("2|A", "6"))
	sh.Replay(g, id)
	s.Must(deliver.RetryFailed(s.Ctx, g.Feed))
	g.Finish()
	s.Expect("SELECT qty FROM {fact_sales}", "5", "6")
	s.Expect("SELECT units FROM {till_hours}", "11")
	s.Expect("SELECT row_count, retracted_count FROM ctrl_deliverer", "2|2", "2|2")
}

func pausedReplacement(s *rig.Site) {
	g, _, _ := awaitingReplacement(s, rig.SalesFeed)
	expectTakings(g, "2.5 2.5")
	_, err := action.Pause(s.Ctx, g.Store, "sales", "till_hours", action.Author{})
	s.Must(err)
	g.Deliver()
	expectTakings(g, "4 2.5")
	_, err = action.Resume(s.Ctx, g.Store, "sales", "till_hours", action.Author{})
	s.Must(err)
	g.Finish()
	expectTakings(g, "4 4")
}

func retractedBeforeReplacement(s *rig.Site) {
	g, _, id := awaitingReplacement(s, rig.SalesFeed)
	g.Drain("fact_sales")
	s.Equal("undone", g.Retract(id), []string{"till_hours 2", "fact_sales 2"})
	g.Finish()
	expectTakings(g, "NULL NULL")
	s.Expect("SELECT row_count FROM ctrl_deliverer", "0", "0")
}

func removedBeforeReplacement(s *rig.Site) {
	_, sh, id := awaitingReplacement(s, rig.SalesFeed)
	s.Start(rig.SalesColumns + rig.SalesFact).Deliver()
	g := s.Start(rig.SalesFeed + "    description: back again\n")
	g.Finish()
	expectTakings(g, "4 2.5")
	sh.Replay(g, id)
	g.Finish()
	expectTakings(g, "4 4")
}

func undoRemovedBeforeReplacement(s *rig.Site) {
	g, sh := s.Start(rig.LargeSales), new(rig.Shelf)
	id := sh.Load(g, rig.Numbered(1, rig.Sale("1|A", "5"))...)
	g.Finish()
	sh.Replay(g, id)
	withoutUndo, _, _ := strings.Cut(rig.LargeSales, "    undo:")
	g = s.Start(withoutUndo)
	s.Mentions(fmt.Sprint(g.DeliverNext("large_sales").Failure), "no undo")
	s.Equal("passed over", len(sh.Replay(g, id).PassedOver), 1)
	g.Finish()
	s.Expect("SELECT txn FROM {large_sales}", "1")
}

func undoSeesTheOldFacts(s *rig.Site) {
	const units = "SELECT SUM(qty) FROM {fact_sales} UNION ALL SELECT SUM(units) FROM {till_hours} UNION ALL SELECT units FROM {total}"
	g, sh := s.Start(rig.SalesFeed+factTotal), new(rig.Shelf)
	id := sh.Load(g, rig.Sales(1, 2)...)
	g.Finish()
	sh.Reread("|2|", "|7|")
	sh.Replay(g, id)
	_, err := action.Pause(s.Ctx, g.Store, "sales", "total", action.Author{})
	s.Must(err)
	s.Mentions(fmt.Sprint(g.DeliverNext("fact_sales").Failure), "total", "paused")
	s.Expect(units, "4", "4", "4")
	_, err = action.Resume(s.Ctx, g.Store, "sales", "total", action.Author{})
	s.Must(err)
	s.Must(deliver.RetryFailed(s.Ctx, g.Feed))
	g.Finish()
	s.Expect(units, "14", "14", "14")
}

func replacedInEveryView(s *rig.Site) {
	g, sh := s.Start(rig.LiveFeed), new(rig.Shelf)
	id := sh.Load(g, rig.Sales(1, 2)...)
	g.Finish()
	rig.MoveIn(g, rig.HistoryDue)
	sh.Reread("|T", "|X")
	sh.Replay(g, id)
	rig.ExpectLevels(s, 2, 2, 2)
	g.Finish()
	rig.ExpectLevels(s, 2, 2, 2)
	s.Expect("SELECT till FROM {live_history}", "X0", "X1")
}

func backupAroundReplacement(s *rig.Site) {
	g, sh := s.Start(`
name: days
event_time: ts
columns: {ts: timestamp, n: int}
deliver: {fact_day: {kind: fact, partition: day, columns: [n]}}`), new(rig.Shelf)
	id := sh.Load(g, rig.Numbered(1, "2020-03-01 10:00:00|1", "2020-03-01 11:00:00|2")...)
	g.Finish()
	file := new(rig.MemoryFile)
	rig.BackUp(g, file, backup.RowCounts{Rows: 2})
	sh.Reread("2020-03-01 11", "2020-03-02 11")
	sh.Replay(g, id)
	rig.Restore(g, file, backup.RowCounts{Rows: 2})
	g.Verify()

	g.Finish()
	s.Equal("the backup is current", rig.IsBackedUp(g, file), false)
	rig.Restore(g, file, backup.RowCounts{Void: 2})
	s.Expect("SELECT ts, n FROM {fact_day}", "2020-03-01 10:00:00|1", "2020-03-02 11:00:00|2")
	g.Verify()
}

func noEventsLeft(s *rig.Site) {
	g, sh := s.Start(rig.ArticlesFeed), new(rig.Shelf)
	sh.Load(g, rig.Numbered(1, rig.Priced("A", 1, "1"))...)
	id := sh.Load(g, rig.Numbered(2, rig.Priced("A", 2, "2"), rig.Priced("B", 2, "3"), rig.Priced("C", 2, "4"), rig.Priced("C", 3, "5"))...)
	sh.Load(g, rig.Numbered(6, rig.Sold("C", 4, 1))...)
	g.Finish()
	first := sh.Buckets[id].Messages
	sh.Buckets[id].Messages = []rig.Message{rig.RefusedMessage(2), rig.RefusedMessage(3), rig.RefusedMessage(4), rig.RefusedMessage(5)}
	sh.Replay(g, id)
	g.Finish()
	s.Expect("SELECT sku, price FROM {bg_log_dim_article}", "A|1")
	s.Expect(rig.ArticleVersions, rig.During("A|1", 1, 0), "C|NULL|NULL|NULL") // a fact refers to C

	sh.Buckets[id].Messages = first
	sh.Replay(g, id)
	g.Finish()
	s.Expect(rig.ArticleVersions, rig.During("A|1", 1, 2), rig.During("A|2", 2, 0), rig.During("B|3", 2, 0), rig.During("C|4", 2, 3), rig.During("C|5", 3, 0))
	s.Expect(rig.SoldAt, "1|5|5")
}

func partlyPublished(s *rig.Site) {
	g, sh := s.Start(rig.OutboundFeed), new(rig.Shelf)
	out := rig.Receive(g, "out")
	out.Trouble = rig.TroubleAt("3", rig.ErrCrash)
	id := sh.Load(g, rig.Sales(1, 3)...)
	s.FailsWith(g.DeliverNext("out").Failure, rig.ErrCrash)

	sh.Buckets[id].Messages[0] = rig.RefusedMessage(1) // sale 3 would get the id under which sale 2 was published
	_, err := sh.TryReplay(g, id)
	s.Refused(err, "out has begun to send")

	sh.Buckets[id].Messages = rig.Sales(1, 3)
	sh.Replay(g, id)
	out.Trouble = nil
	s.Must(deliver.RetryFailed(s.Ctx, g.Feed))
	g.Finish()
	s.Equal("sent", out.Rows, rig.Numbers(1, 3))
}
