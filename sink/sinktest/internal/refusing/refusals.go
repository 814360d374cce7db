// Package refusing has the conformance cases for messages that a deliverer's table refuses.
package refusing

import (
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/sink/control/aside"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// Tests are the cases of the topic refusals.
var Tests = rig.Tests{
	"a refused message outlives its bucket":     outlivesItsBucket,
	"one in 20,000 takes tens of writes":        fewStatements,
	"a message is set aside whole":              wholeMessage,
	"most refused fails the delivery":           mostRefused,
	"the only message of a bucket is set aside": loneMessage,
	"the second of two with one key is refused": duplicates,
	"a message that needs another is delivered": dependentMessages,
	"a failing statement blames no message":     failsWithoutRows,
	"retract and replay":                        retractAndReplay,
	"aggregates and dimensions add them later":  addedLater,
	"two replays deliver a message once":        twoReplays,
}

const (
	factFeed = rig.SalesColumns + "deliver:\n  fact_sales: {kind: fact, columns: [txn, qty], partition: day}\n"
	txns     = "SELECT txn FROM {fact_sales}"
)

// forbid gives a table a CHECK, and returns how to remove it. SQLite can add one only along with a column.
func forbid(g *rig.Gateway, table, condition string) (allow func()) {
	g.Helper()
	g.Administer(fmt.Sprintf("alter table %s add column guard int check (guard is not null or not (%s))", table, condition))
	return func() { g.Administer("alter table " + table + " drop column guard") }
}

// expectAside checks which messages are set aside, each given as "deliverer bucket/message".
func expectAside(g *rig.Gateway, want ...string) {
	g.Helper()
	var got []string
	for _, entry := range g.SetAside() {
		place, reason, _ := strings.Cut(entry, ": ")
		g.Mentions(reason, "constraint")
		got = append(got, place)
	}
	g.Equal("set aside", got, want)
}

func expectReplay(g *rig.Gateway, delivered, left int) {
	g.Helper()
	gotDelivered, gotLeft := g.ReplaySetAside()
	g.Equal("delivered and left", []int{gotDelivered, gotLeft}, []int{delivered, left})
	g.Verify()
}

func outlivesItsBucket(s *rig.Site) {
	g := s.Start(factFeed + rig.SalesHours)
	allow := forbid(g, "fact_sales", "txn = 437")
	g.Load(rig.Sales(1, 1000)...)
	g.Finish()
	s.Expect("SELECT COUNT(*) FROM {fact_sales}", "999")
	s.Expect("SELECT SUM(sales) FROM {till_hours}", "1000")
	expectAside(g, "fact_sales 1/437")
	fact := g.Status().Deliverers[0]
	s.Equal("rows and messages set aside", []int64{fact.Rows, fact.SetAside}, []int64{999, 1})
	s.Must(aside.Each(s.Ctx, g.Store, "sales", 0, func(m aside.Message) error {
		s.Equal("its rows", string(m.Rows), `[{"txn":437,"till":"T1","ts":"2026-03-01T10:17:00Z","qty":2,"price":"1.25"}]`)
		return nil
	}))
	expectReplay(g, 0, 1)

	g.ForgetLog()
	g.Verify()
	allow()
	expectReplay(g, 1, 0)
	expectReplay(g, 0, 0)
	g.ExpectSales(1000)
	s.Expect("SELECT COUNT(*) FROM {bg_aside_sales}", "0")
}

func fewStatements(s *rig.Site) {
	writes := 0
	g := rig.InterruptedSite(s, func(statement string) bool {
		if strings.HasPrefix(statement, "INSERT INTO "+s.Dialect.Table("fact_sales")) {
			writes++
		}
		return true
	}).Start(rig.SalesColumns + "deliver:\n  fact_sales: {kind: fact, columns: [txn]}\n")
	forbid(g, "fact_sales", "txn = 7777")
	g.Load(rig.Sales(1, 20_000)...)
	g.Deliver()
	expectAside(g, "fact_sales 1/7777")
	if writes < 2 || writes > 35 {
		s.Fatalf("it took %d writes", writes)
	}
	s.Exec("DELETE FROM {bg_aside_sales}")
	g.Mismatch("fact_sales has set aside 1 messages of bucket 1", "the rows of 0")
}

func wholeMessage(s *rig.Site) {
	g := s.Start(`
name: orders
rows: lines
event_time: ts
columns: {ts: timestamp, qty: {type: int, from: lines.qty}}
deliver:
  fact_line: {kind: fact}
`)
	allow := forbid(g, "fact_line", "qty = 3")
	line := func(qty int) string { return fmt.Sprint(rig.OClock(9), "|", qty) }
	g.Load(rig.Message{Receipt: rig.Receipt(1), Rows: []string{line(1)}},
		rig.Message{Receipt: rig.Receipt(2), Rows: []string{line(2), line(3), line(4)}},
		rig.Message{Receipt: rig.Receipt(3), Rows: []string{line(5)}})
	g.Finish()
	s.Expect("SELECT qty FROM {fact_line}", "1", "5")
	allow()
	expectReplay(g, 1, 0)
	s.Expect("SELECT qty FROM {fact_line}", rig.Numbers(1, 5)...)
}

func mostRefused(s *rig.Site) {
	g := s.Start(factFeed)
	allow := forbid(g, "fact_sales", "txn <> 3 and txn <> 6")
	g.Load(rig.Sales(1, 40)...)
	g.Load(rig.Sales(41, 500)...)
	for range 2 {
		s.Mentions(fmt.Sprint(g.DeliverNext("fact_sales").Failure), "most of its messages are refused", "constraint")
	}
	expectAside(g)
	allow()
	s.Must(deliver.RetryFailed(s.Ctx, g.Feed))
	g.Finish()
	s.Expect(txns, rig.Numbers(1, 500)...)
}

func loneMessage(s *rig.Site) {
	g := s.Start(factFeed)
	forbid(g, "fact_sales", "txn <> 3")
	g.Load(rig.Sales(1, 1)...)
	g.Finish()
	expectAside(g, "fact_sales 1/1")
	g.Load(rig.Sales(2, 4)...)
	s.Mentions(fmt.Sprint(g.DeliverNext("fact_sales").Failure), "most of its messages are refused")
}

const booksFeed = rig.SalesColumns + `
deliver:
  books:
    kind: sql
    setup: create table books (txn bigint not null primary key, qty int check (qty < 100))
    sql: insert into books select txn, qty from {{bucket}}
`

func duplicates(s *rig.Site) {
	g := s.Start(booksFeed)
	g.Send(rig.Sale("1|A", "1"), rig.Sale("2|A", "100"), rig.Sale("3|A", "3"), rig.Sale("4|A", "4"),
		rig.Sale("2|A", "5"), rig.Sale("1|A", "6"), rig.Sale("7|A", "7"), rig.Sale("7|A", "8"))
	g.Finish()
	s.Expect("SELECT txn, qty FROM {books}", "1|1", "2|5", "3|3", "4|4", "7|7")
	expectAside(g, "books 1/8", "books 1/6", "books 1/2")
}

// dependentMessages has refunds, which are refused without their sales.
func dependentMessages(s *rig.Site) {
	g := s.Start(rig.SalesColumns + `
deliver:
  books:
    kind: sql
    setup: [create table sold (txn bigint), create table refunded (txn bigint check (txn > 0))]
    sql:
      - insert into sold select txn from {{bucket}} where qty > 0
      - insert into refunded select coalesce(s.txn, 0) from {{bucket}} b left join sold s on s.txn = b.txn where qty < 0
`)
	g.Send(rig.Sale("1|A", "1"), rig.Sale("2|A", "1"), rig.Sale("1|A", "-1"), rig.Sale("9|A", "-1"))
	g.Finish()
	s.Expect("SELECT txn FROM {refunded}", "1")
	expectAside(g, "books 1/4")
}

func failsWithoutRows(s *rig.Site) {
	g := s.Start(strings.Replace(booksFeed, "select txn, qty from {{bucket}}", "values (1, 100)", 1))
	g.Send(rig.Sale("1|A", "1"), rig.Sale("2|A", "1"))
	s.Mentions(fmt.Sprint(g.DeliverNext("books").Failure), "constraint")
	expectAside(g)
}

func retractAndReplay(s *rig.Site) {
	g, shelf := s.Start(factFeed), &rig.Shelf{}
	allow := forbid(g, "fact_sales", "qty = 7 or txn = 2")
	id := shelf.Load(g, rig.Sales(1, 5)...)
	g.Finish()

	shelf.Replay(g, id)
	expectReplay(g, 0, 1)
	g.Finish()
	expectAside(g, "fact_sales 1/2")

	// The new reading of message 3 is refused, so the old one must stay.
	shelf.Reread("3|T1|2026-03-01 10:03:00|2", "3|T1|2026-03-01 10:03:00|7")
	shelf.Replay(g, id)
	s.Mentions(fmt.Sprint(g.DeliverNext("fact_sales").Failure), "keeps its old rows", "message 3")
	s.Expect(txns, "1", "3", "4", "5")
	g.Verify()

	g.Retract(id)
	expectAside(g)
	g.Verify()
	shelf.Replay(g, id, rig.Revive)
	g.Finish()
	expectAside(g, "fact_sales 1/3", "fact_sales 1/2")

	allow()
	shelf.Replay(g, id)
	g.Finish()
	expectAside(g)
	s.Expect(txns, rig.Numbers(1, 5)...)
}

func addedLater(s *rig.Site) {
	g := s.Start(rig.SalesColumns + `
deliver:
  dim_till: {kind: dimension, key: [till], attributes: [qty], history: true}
  dim_last: {kind: dimension, key: [till], attributes: [qty]}
  days: {kind: aggregate, every: day, measures: {units: sum(qty), most: max(qty)}}
  live: {kind: realtime, columns: [qty], stages: {now: 1s, rest: 1h}}
`)
	allowed := []func(){
		forbid(g, "dim_till", "qty = 9"), forbid(g, "dim_last", "qty = 9"),
		forbid(g, "days", "most = 9"), forbid(g, "bg_rt_live_now", "qty = 9"),
	}
	sale := func(till string, hour, qty int) string {
		return fmt.Sprintf("1|%s|%s|%d|1", till, rig.OClock(hour), qty)
	}
	bucket := g.Send(sale("A", 1, 1), sale("A", 2, 9), sale("B", 3, 2))
	g.Finish()
	expectAside(g, "days 1/2", "dim_last 1/2", "dim_till 1/2", "live 1/2")
	for _, allow := range allowed {
		allow()
	}
	expectReplay(g, 4, 0)
	s.Expect("SELECT till, qty, valid_from, valid_to FROM {dim_till} WHERE till_key > 0",
		rig.During("A|1", 1, 2), rig.During("A|9", 2, 0), rig.During("B|2", 3, 0))
	s.Expect("SELECT till, qty FROM {dim_last} WHERE last_key > 0", "A|9", "B|2")
	s.Expect("SELECT units, most FROM {days}", "12|9")
	s.Expect("SELECT qty FROM {live_now}", "1", "2", "9")
	s.Equal("retracted", g.Retract(bucket.ID), []string{"dim_till 3", "dim_last 3", "days 3", "live 3"})
	s.Expect("SELECT units FROM {days}")
	g.Verify()
}

func twoReplays(s *rig.Site) {
	g, other := s.Start(factFeed), s.Start(factFeed)
	allow := forbid(g, "fact_sales", "txn = 2")
	g.Load(rig.Sales(1, 3)...)
	g.Finish()
	allow()
	late := rig.StartInterruptedAt(s, factFeed, "SELECT COUNT(*), MIN(s.", func() bool {
		expectReplay(other, 1, 0)
		return true
	})
	expectReplay(late, 0, 0)
	s.Expect(txns, "1", "2", "3")
}
