package sinktest

import (
	"time"

	"github.com/bucketgate/bucketgate/sink/deliver"
)

// voidsFeed books sales, and voids those that come again with a qty of 0.
const voidsFeed = salesColumns + `
deliver:
  fact_sales: {kind: fact, columns: [txn, qty]}
  books:
    kind: sql
    priority: 2
    setup: create table books (txn bigint, qty int, voided int)
    sql:
      - insert into books select txn, qty, 0 from {{bucket}} where qty > 0
      - update books set voided = 1 where txn in (select txn from {{bucket}} where qty = 0)
`

const voidedSales = "SELECT txn FROM {books} WHERE voided = 1"

func (g *gateway) expectFailure(name string, bucket int64) {
	g.Helper()
	if failed := g.deliverNext(name); failed.Bucket != bucket || failed.Failure == nil {
		g.Fatalf("the delivery was %+v, want bucket %d to fail", failed, bucket)
	}
	g.exec("UPDATE ctrl_bucket_deliverer SET retry_at = ? WHERE status = 'failed'", g.instant(time.Now().Add(time.Hour)))
}

func (g *gateway) removeObstacle() {
	g.Helper()
	g.exec("DROP INDEX {obstacle}")
	g.must(deliver.RetryFailed(g.ctx, g.feed))
}

func failedVoid(s *site) {
	g, other := s.start(voidsFeed), s.start(voidsFeed)
	g.deliverRows(sale("9|A", "9"))
	s.exec("CREATE UNIQUE INDEX obstacle ON {books} (qty)")
	g.send(sale("1|A", "1"), sale("2|A", "1"))
	g.send(sale("1|A", "0"))
	g.drain("fact_sales")
	g.expectFailure("books", 2)
	s.equal("delivered meanwhile", append(g.drain("books"), other.drain("books")...), []int64{})
	g.removeObstacle()
	g.finish()
	s.expect(voidedSales, "1")
}

func blockedVoid(s *site) {
	g := s.start(voidsFeed)
	s.exec("CREATE UNIQUE INDEX obstacle ON {fact_sales} (qty)")
	g.send(sale("1|A", "1"), sale("2|A", "1"))
	g.send(sale("1|A", "0"))
	g.expectFailure("fact_sales", 1)
	s.equal("the fact goes on", g.drain("fact_sales"), []int64{2})
	s.equal("the books wait", g.drain("books"), []int64{})
	g.removeObstacle()
	g.finish()
	s.expect(voidedSales, "1")
}

// dateReservations says when the buckets that are loading took their ids.
func (g *gateway) dateReservations(fromNow time.Duration) {
	g.Helper()
	g.exec("UPDATE ctrl_bucket SET started_at = ? WHERE status = 'loading'", g.instant(g.store.Now().Add(fromNow)))
}

func slowLoad(s *site) {
	slow, fast := s.start(voidsFeed), s.start(voidsFeed)
	first := slow.reserve(numbered(1, sale("1|A", "1"))...)
	slow.dateReservations(time.Hour) // so that it never counts as abandoned
	fast.load(numbered(2, sale("1|A", "0"))...)
	fast.drain("fact_sales")
	s.equal("the books leave their turn to the slow gateway", fast.deliverNext("books").Taken, true)
	slow.commit(first)
	fast.finish()
	s.expect(voidedSales, "1")
}

func abandonedLoad(s *site) {
	frozen, g := s.start(voidsFeed), s.start(voidsFeed)
	late := frozen.reserve(numbered(1, sale("1|A", "1"))...)
	frozen.dateReservations(-time.Minute)
	g.load(numbered(2, sale("2|A", "2"))...)
	g.deliver()
	s.expect("SELECT txn FROM {books}", "2")
	s.equal("the id of the load that woke", frozen.commit(late).ID, int64(3))
	g.finish()
	s.expect("SELECT txn FROM {books}", "1", "2")
}

// failedHistoryFact would join the last ring to the first version, if its bucket came before the move south.
func failedHistoryFact(s *site) {
	g := s.start(`
name: tills
event_time: ts
columns: {till: int, ts: timestamp, zone: text(8), qty: int}
deliver:
  fact_ring: {kind: fact, columns: [qty], dimensions: {dim_till: {key: [till], attributes: [zone], history: true}}}`)
	s.exec("CREATE UNIQUE INDEX obstacle ON {fact_ring} (qty)")
	g.send("1|"+oClock(2)+"|south|2", "1|"+oClock(2)+"|south|2")
	g.send("1|"+oClock(1)+"|north|1", "1|"+oClock(3)+"|north|3")
	g.expectFailure("fact_ring", 1)
	g.drain("fact_ring")
	g.removeObstacle()
	g.finish()
	s.expect("SELECT d.valid_from FROM {fact_ring} f JOIN {dim_till} d ON d.till_key = f.till_key WHERE f.qty = 3", oClock(3))
}
