package delivering

import (
	"time"

	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// voidsFeed books sales, and voids those that come again with a qty of 0.
const voidsFeed = rig.SalesColumns + `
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

func expectFailure(g *rig.Gateway, name string, bucket int64) {
	g.Helper()
	if failed := g.DeliverNext(name); failed.Bucket != bucket || failed.Failure == nil {
		g.Fatalf("the delivery was %+v, want bucket %d to fail", failed, bucket)
	}
	g.Exec("UPDATE ctrl_bucket_deliverer SET retry_at = ? WHERE status = 'failed'", g.Instant(time.Now().Add(time.Hour)))
}

func removeObstacle(g *rig.Gateway) {
	g.Helper()
	g.Exec("DROP INDEX {obstacle}")
	g.Must(deliver.RetryFailed(g.Ctx, g.Feed))
}

func failedVoid(s *rig.Site) {
	g, other := s.Start(voidsFeed), s.Start(voidsFeed)
	rig.DeliverRows(g, rig.Sale("9|A", "9"))
	g.Obstruct("books", "qty")
	g.Send(rig.Sale("1|A", "1"), rig.Sale("2|A", "1"), rig.Sale("5|A", "1"))
	g.Send(rig.Sale("1|A", "0"))
	g.Drain("fact_sales")
	expectFailure(g, "books", 2)
	s.Equal("delivered meanwhile", append(g.Drain("books"), other.Drain("books")...), []int64{})
	removeObstacle(g)
	g.Finish()
	s.Expect(voidedSales, "1")
}

func blockedVoid(s *rig.Site) {
	g := s.Start(voidsFeed)
	g.Obstruct("fact_sales", "qty")
	g.Send(rig.Sale("1|A", "1"), rig.Sale("2|A", "1"), rig.Sale("5|A", "1"))
	g.Send(rig.Sale("1|A", "0"))
	expectFailure(g, "fact_sales", 1)
	s.Equal("the fact goes on", g.Drain("fact_sales"), []int64{2})
	s.Equal("the books wait", g.Drain("books"), []int64{})
	removeObstacle(g)
	g.Finish()
	s.Expect(voidedSales, "1")
}

// dateReservations sets the start time of all buckets that are loading.
func dateReservations(g *rig.Gateway, fromNow time.Duration) {
	g.Helper()
	g.Exec("UPDATE ctrl_bucket SET started_at = ? WHERE status = 'loading'", g.Instant(g.Store.Now().Add(fromNow)))
}

func slowLoad(s *rig.Site) {
	slow, fast := s.Start(voidsFeed), s.Start(voidsFeed)
	first := slow.Reserve(rig.Numbered(1, rig.Sale("1|A", "1"))...)
	dateReservations(slow, time.Hour) // so that it never counts as abandoned
	fast.Load(rig.Numbered(2, rig.Sale("1|A", "0"))...)
	fast.Drain("fact_sales")
	s.Equal("the books leave their turn to the slow gateway", fast.DeliverNext("books").Taken, true)
	slow.Commit(first)
	fast.Finish()
	s.Expect(voidedSales, "1")
}

func abandonedLoad(s *rig.Site) {
	frozen, g := s.Start(voidsFeed), s.Start(voidsFeed)
	late := frozen.Reserve(rig.Numbered(1, rig.Sale("1|A", "1"))...)
	dateReservations(frozen, -time.Minute)
	g.Load(rig.Numbered(2, rig.Sale("2|A", "2"))...)
	g.Deliver()
	s.Expect("SELECT txn FROM {books}", "2")
	s.Equal("the id of the load that woke", frozen.Commit(late).ID, int64(3))
	g.Finish()
	s.Expect("SELECT txn FROM {books}", "1", "2")
}

// failedHistoryFact checks that no bucket overtakes a failed one when a fact's dimension keeps history. If the second
// bucket went first, its last row would join the till's first version, since the move south would be unknown.
func failedHistoryFact(s *rig.Site) {
	g := s.Start(`
name: tills
event_time: ts
columns: {till: int, ts: timestamp, zone: text(8), qty: int}
deliver:
  fact_ring: {kind: fact, columns: [qty], dimensions: {dim_till: {key: [till], attributes: [zone], history: true}}}`)
	g.Obstruct("fact_ring", "qty")
	south := "1|" + rig.OClock(2) + "|south|2"
	g.Send(south, south, south)
	g.Send("1|"+rig.OClock(1)+"|north|1", "1|"+rig.OClock(3)+"|north|3")
	expectFailure(g, "fact_ring", 1)
	g.Drain("fact_ring")
	removeObstacle(g)
	g.Finish()
	s.Expect("SELECT d.valid_from FROM {fact_ring} f JOIN {dim_till} d ON d.till_key = f.till_key WHERE f.qty = 3", rig.OClock(3))
}
