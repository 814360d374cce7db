package sinktest

import (
	"context"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/load"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

var loadTests = tests{
	"all or nothing":                   allOrNothing,
	"rejects are kept whole":           rejectsKept,
	"commits wait for their turn":      commitOrder,
	"a repeated commit adds nothing":   repeatedCommit,
	"two ledgers overlap":              overlap,
	"two ledgers race":                 racingLedgers,
	"a frozen loader wakes":            frozenLoader,
	"a swept id is replaced":           sweptID,
	"a bucket of redeliveries":         onlyRedeliveries,
	"dedupe":                           dedupe,
	"dedupe between ledgers that race": racingDedupe,
	"dedupe forgets after its window":  dedupeWindow,
}

// allOrNothing fails the transaction's last statement.
func allOrNothing(s *site) {
	g := s.start(salesFeed)
	g.load(sales(1, 1)...)
	s.exec("CREATE UNIQUE INDEX obstacle ON ctrl_bucket_deliverer (deliverer_id)")
	load := g.reserve(append(sales(2, 3), message{receipt: receipt(4), reject: bucketer.Reject{Origin: "#4", Reason: "empty"}})...)
	if g.ledger.Commit(s.ctx, load, nil) == nil {
		s.Fatal("the load got past the obstacle")
	}
	s.expect("SELECT bucket_id, status FROM "+takenBuckets, "1|loaded", "2|loading")
	s.expect("SELECT COUNT(*) FROM ctrl_reject", "0")
	s.equal("ledger", g.status().Ledger, bucketer.Tally{Messages: 1, Loaded: 1, Rows: 1})
	s.equal("receipts", []bool{g.ledger.Contains(s.ctx, receipt(2)), s.start(salesFeed).ledger.Contains(s.ctx, receipt(2))}, []bool{false, false})
	g.verify()

	s.exec("DROP INDEX {obstacle}")
	g.commit(load)
	s.expect("SELECT bucket_id, message_no FROM ctrl_reject", "2|3")
	s.equal("receipts", []bool{g.ledger.Contains(s.ctx, receipt(4)), s.start(salesFeed).ledger.Contains(s.ctx, receipt(4))}, []bool{true, true})
	g.expectSales(3)
}

func rejectsKept(s *site) {
	g := s.start(salesFeed)
	large := strings.Repeat("\x00\xff", 100_000)
	g.load(
		message{receipt: receipt(1), reject: bucketer.Reject{Payload: []byte("A\x00B\xfc"), Origin: "a\x00", Reason: "M\xfcll"}},
		message{receipt: receipt(2), reject: bucketer.Reject{Origin: "b", Reason: "empty"}},
		message{receipt: receipt(3), reject: bucketer.Reject{Payload: []byte(large), Origin: "c", Reason: strings.Repeat("😀", 600)}},
	)
	g.finish()
	var got [][]string
	s.must(reject.Each(s.ctx, g.store, "sales", 0, func(r reject.Reject) error {
		got = append(got, []string{r.Origin, r.Reason, string(r.Payload)})
		return nil
	}))
	s.equal("rejects", got, [][]string{{"c", strings.Repeat("😀", 499) + "…", large}, {"b", "empty", ""}, {`a\0`, "M\ufffdll", "A\x00B\xfc"}})
	s.expect("SELECT status, reject_count, row_count FROM "+takenBuckets, "deleted|3|0")
}

func commitOrder(s *site) {
	g := s.start(salesFeed)
	first, second := g.reserve(sales(1, 3)...), g.reserve(sales(4, 6)...)
	never := make(chan struct{})
	ctx, cancel := context.WithTimeout(s.ctx, 200*time.Millisecond)
	defer cancel()
	if g.ledger.Commit(ctx, second, after(never)) == nil {
		s.Fatal("a load committed before its turn")
	}
	s.expect("SELECT bucket_id, status FROM "+takenBuckets, "1|loading", "2|loading")

	turn := make(chan struct{})
	s.together(
		func() error { return g.ledger.Commit(s.ctx, second, after(turn)) },
		func() error { defer close(turn); return g.ledger.Commit(s.ctx, first, nil) },
	)
	s.expect("SELECT COUNT(*) FROM ctrl_bucket a, ctrl_bucket b WHERE a.bucket_id = 1 AND b.bucket_id = 2 AND a.ended_at <= b.ended_at", "1")
	g.expectSales(6)
}

// repeatedCommit is what follows a COMMIT whose answer was lost.
func repeatedCommit(s *site) {
	g, behind := s.start(salesFeed), s.start(salesFeed)
	again := behind.fill(sales(1, 3)...)
	again.ID = g.load(sales(1, 3)...).ID
	behind.commit(again)
	s.expect("SELECT bucket_id, message_count FROM "+takenBuckets, "1|3")
	g.expectSales(3)
}

func overlap(s *site) {
	a, b, c := s.start(salesFeed), s.start(salesFeed), s.start(salesFeed)
	part, whole := b.reserve(sales(4, 9)...), c.reserve(sales(2, 8)...)
	a.load(sales(1, 5)...)
	s.equal("partial overlap", b.commit(part).Summary.Tally, bucketer.Tally{Messages: 4, Loaded: 4, Redelivered: 2, Rows: 4})
	s.equal("total overlap", c.commit(whole).Summary.Tally, bucketer.Tally{Redelivered: 7})
	s.equal("its id", whole.ID, int64(0))
	s.expect("SELECT bucket_id, message_count FROM "+takenBuckets, "1|4", "3|5")
	s.equal("ledger", a.status().Ledger, bucketer.Tally{Messages: 9, Loaded: 9, Redelivered: 9, Rows: 9})
	a.expectSales(9)
}

func racingLedgers(s *site) {
	const last = 60
	var g *gateway
	var loaders []func() error
	for _, size := range []int{6, 10, 15} {
		g = s.start(salesFeed)
		var loads []*load.Pending
		for first := 1; first <= last; first += size {
			loads = append(loads, g.fill(sales(first, first+size-1)...))
		}
		loaders = append(loaders, g.committer(loads...))
	}
	s.together(loaders...)
	s.equal("ledger", g.status().Ledger, bucketer.Tally{Messages: last, Loaded: last, Redelivered: 2 * last, Rows: last})
	g.expectSales(last)
}

// committer returns a step for together.
func (g *gateway) committer(loads ...*load.Pending) func() error {
	return func() error {
		for _, load := range loads {
			if err := g.ledger.Reserve(g.ctx, load); err != nil {
				return err
			}
			if err := g.ledger.Commit(g.ctx, load, nil); err != nil {
				return err
			}
		}
		return nil
	}
}

// frozenLoader stops one gateway short of its commit, while another takes the same messages all the way.
func frozenLoader(s *site) {
	frozen, other := s.start(salesFeed), s.start(salesFeed)
	load, wake, woken := frozen.reserve(sales(1, 100)...), make(chan struct{}), make(chan error, 1)
	go func() { woken <- frozen.ledger.Commit(s.ctx, load, after(wake)) }()
	other.load(sales(1, 100)...)
	other.deliver()
	close(wake)
	s.must(<-woken)
	s.equal("what the frozen loader stored", load.Summary.Tally, bucketer.Tally{Redelivered: 100})
	other.expectSales(100)
}

func sweptID(s *site) {
	g := s.start(salesFeed)
	g.load(sales(1, 1)...)
	load := g.reserve(sales(2, 3)...)
	s.must(clean.Sweep(s.ctx, g.feed, time.Hour))
	s.expect("SELECT bucket_id FROM "+takenBuckets, "1", "2")
	s.must(clean.Sweep(s.ctx, g.feed, -time.Hour))
	s.expect("SELECT bucket_id FROM "+takenBuckets, "1")
	s.equal("the new id", g.commit(load).ID, int64(3))
	g.expectSales(3)
}

func onlyRedeliveries(s *site) {
	g := s.start(salesFeed)
	load := g.fill()
	load.Bucket.AddRedelivery()
	s.must(g.committer(load, g.fill())())
	s.expect("SELECT COUNT(*) FROM "+takenBuckets, "0")
	s.equal("ledger", g.status().Ledger, bucketer.Tally{Redelivered: 1})
}

const dedupeFeed = salesFeed + "dedupe: {key: [till, txn], within: 24h}\n"

// sale is a row of salesFeed with a dedupe key and a qty.
func sale(key, qty string) string { return key + "|2026-03-01 10:00:00|" + qty + "|1" }

func dedupe(s *site) {
	a, b := s.start(dedupeFeed), s.start(dedupeFeed)
	a.send(sale("1|A", "1"), sale("1|A", "1"), sale("1|B", "3"), sale("NULL|A", "4"), sale("NULL|A", "5"))
	a.send(sale("1|B", "3"), sale("2|A", "7"))
	b.send(sale("2|A", "7"), sale("NULL|A", "9"))
	b.send(sale("1|A", "10")) // another amount, so no resend
	a.finish()
	s.expect("SELECT qty FROM {fact_sales}", "1", "3", "4", "5", "7", "9")
	s.equal("ledger", a.status().Ledger, bucketer.Tally{Messages: 10, Loaded: 6, Rejected: 1, Repeated: 3, Rows: 6})
}

func racingDedupe(s *site) {
	a, b := s.start(dedupeFeed), s.start(dedupeFeed)
	var originals, resends []*load.Pending
	for first := 1; first <= 50; first += 10 {
		messages := sales(first, first+9)
		originals = append(originals, a.fill(messages...))
		for i := range messages {
			messages[i].receipt = receipt(100 + first + i)
		}
		resends = append(resends, b.fill(messages...))
	}
	s.together(a.committer(originals...), b.committer(resends...))
	s.equal("ledger", a.status().Ledger, bucketer.Tally{Messages: 100, Loaded: 50, Repeated: 50, Rows: 50})
	a.expectSales(50)
}

func dedupeWindow(s *site) {
	g := s.start(dedupeFeed)
	g.send(sale("1|A", "1"), sale("2|A", "2"))
	s.exec("UPDATE ctrl_dedupe SET seen_at = ?", s.instant(time.Now().Add(-25*time.Hour)))
	g.send(sale("1|A", "3"), sale("1|A", "4"))
	s.must(clean.Prune(s.ctx, g.feed, clean.Retention{Log: time.Hour}))
	s.expect("SELECT COUNT(*) FROM ctrl_dedupe", "1")
	g.send(sale("1|A", "5"))
	g.finish()
	s.expect("SELECT qty FROM {fact_sales}", "1", "2", "3")
}
