package sinktest

import (
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink"
)

var receiptTests = tests{
	"marks merge runs":                                    marksMerge,
	"a gap is recorded until it is shut":                  gaps,
	"a filled gap stays filled in the stream's next life": filledGap,
	"a stream set back, and one recreated":                newNumbering,
	"digests are confirmed and pruned":                    digests,
	"pruning fences a ledger":                             fence,
	"a load older than its ledger":                        loadOlderThanLedger,
	"damaged receipts stop the loader":                    damagedReceipts,
	"a database set back stops the loader":                databaseSetBack,
}

func (g *gateway) mark(last int) *sink.Load {
	g.Helper()
	load := g.fill()
	load.Mark = &bucketer.Mark{Scope: stream, Last: uint64(last), DenseTo: uint64(last), Stamp: receipt(last).Stamp}
	return g.commit(load)
}

func marksMerge(s *site) {
	g := s.start(salesFeed)
	g.mark(0)
	g.load(sales(1, 3)...)
	g.load(sales(4, 6)...)
	s.equal("runs", len(g.ledger.Runs(stream, 0)), 2)
	s.equal("gaps", g.mark(6).Gaps, []bucketer.Span{})
	for _, ledger := range []*sink.Ledger{g.ledger, s.start(salesFeed).ledger} {
		s.equal("runs", ledger.Runs(stream, 0), []bucketer.Run{{First: 1, Last: 6, MaxStamp: receipt(6).Stamp}})
		s.equal("passed", []bool{ledger.Passed(bucketer.Mark{Scope: stream, Last: 6}), ledger.Passed(bucketer.Mark{Scope: stream, Last: 7})}, []bool{true, false})
	}
	g.load(sales(5, 7)...)
	g.expectSales(7)
}

func gaps(s *site) {
	g := s.start(salesFeed)
	s.equal("gaps before the first mark", g.mark(10).Gaps, []bucketer.Span{})
	g.load(sales(11, 50)...)
	g.load(sales(201, 300)...)
	s.equal("gaps", g.mark(300).Gaps, []bucketer.Span{{First: 51, Last: 200}})
	s.equal("gaps found again", g.mark(300).Gaps, []bucketer.Span{})
	g.mismatch("gap", "51-200")
	g.load(sales(51, 150)...)
	g.mismatch("gap", "151-200")
	g.load(sales(151, 200)...)
	g.verify()
}

func newNumbering(s *site) {
	g := s.start(salesFeed)
	g.mark(0)
	g.load(sales(1, 4)...)
	g.mark(4)
	reused, recreated := sales(5, 6), sales(7, 8)
	for i := range 2 {
		reused[i].receipt.Seq = uint64(3 + i)
		recreated[i].receipt.Seq = uint64(1 + i)
	}
	for _, g := range []*gateway{g, s.start(salesFeed)} {
		g.load(append(sales(2, 2), reused...)...)
		g.load(recreated...)
	}
	g.expectSales(8)

	born := receipt(7).Stamp
	load := g.fill(sales(4, 4)...)
	load.Mark = &bucketer.Mark{Scope: stream, Last: 3, DenseTo: 3, Born: born, Stamp: born + 10}
	s.equal("gaps in the new numbering", g.commit(load).Gaps, []bucketer.Span{{First: 3, Last: 3}})
	s.equal("a copy from the old one", g.load(sales(1, 1)...).Summary.Tally, bucketer.Tally{Redelivered: 1})
	g.mismatch("gap", "3-3")
}

func digest(n int) bucketer.Receipt { return bucketer.Receipt{Digest: bucketer.Digest{byte(n)}} }

// hashed is sales from a queue without sequences.
func hashed(first, last int) []message {
	messages := sales(first, last)
	for i := range messages {
		messages[i].receipt = digest(first + i)
	}
	return messages
}

// pruneAll keeps nothing that may go, whatever the clocks say.
var pruneAll = sink.Retention{Log: -time.Minute, Digests: -time.Minute}

func digests(s *site) {
	g := s.start(salesFeed)
	knows := func(ledger *sink.Ledger) []bool {
		return []bool{ledger.Contains(digest(1)), ledger.Contains(digest(3))}
	}
	confirmed := g.load(hashed(1, 2)...)
	g.load(hashed(2, 4)...)
	s.must(g.ledger.Confirm(s.ctx, confirmed))
	s.equal("while an open bucket may hold a copy", knows(g.ledger), []bool{true, true})
	s.equal("in a new ledger", knows(s.start(salesFeed).ledger), []bool{false, true})
	s.must(g.ledger.Confirm(s.ctx, g.load(hashed(5, 5)...)))
	s.equal("once a later bucket is settled", knows(g.ledger), []bool{false, true})

	s.must(g.feed.Prune(s.ctx, sink.Retention{Log: time.Hour, Digests: time.Hour}))
	s.expect("SELECT commit_no FROM ctrl_receipt", "1", "2", "3")
	s.must(g.feed.Prune(s.ctx, pruneAll))
	s.expect("SELECT commit_no FROM ctrl_receipt", "2")
	s.start(salesFeed).load(hashed(3, 4)...)
	g.load(hashed(6, 6)...)
	g.expectSales(6)
}

func fence(s *site) {
	frozen, other := s.start(salesFeed), s.start(salesFeed)
	load := frozen.reserve(hashed(1, 3)...)
	s.must(other.ledger.Confirm(s.ctx, other.load(hashed(1, 3)...)))
	s.must(other.feed.Prune(s.ctx, pruneAll))
	frozen.cannotCommit(load, "gives its messages back")
	other.expectSales(3)
}

// loadOlderThanLedger matters because a new ledger does not read confirmed digests.
func loadOlderThanLedger(s *site) {
	frozen, other := s.start(salesFeed), s.start(salesFeed)
	load := frozen.reserve(hashed(1, 3)...)
	s.must(other.ledger.Confirm(s.ctx, other.load(hashed(1, 3)...)))
	s.start(salesFeed).cannotCommit(load, "gives its messages back")
	other.expectSales(3)
}

func (g *gateway) cannotCommit(load *sink.Load, reason string) {
	g.Helper()
	err := g.ledger.Commit(g.ctx, load, atOnce())
	if err == nil {
		g.Fatal("the load was committed")
	}
	g.mentions(err.Error(), reason)
}

func damagedReceipts(s *site) {
	g := s.start(salesFeed)
	s.start(salesFeed).load(sales(1, 3)...)
	s.exec("UPDATE ctrl_receipt SET receipts = ?", []byte{1, 0})
	load := g.reserve(sales(1, 3)...)
	g.cannotCommit(load, "damaged")
	g.cannotCommit(load, "damaged")
}

func databaseSetBack(s *site) {
	g := s.start(salesFeed)
	g.load(sales(1, 3)...)
	s.exec("UPDATE ctrl_feed SET commit_no = 0")
	g.cannotCommit(g.reserve(sales(4, 4)...), "gone back")
}

func filledGap(s *site) {
	g := s.start(salesFeed)
	g.mark(0)
	g.load(sales(1, 2)...)
	g.mark(6)
	g.load(sales(3, 5)...)

	load := g.fill()
	load.Mark = &bucketer.Mark{Scope: stream, Born: receipt(100).Stamp, Stamp: receipt(101).Stamp}
	g.commit(load)
	gaps := g.status().Gaps
	if len(gaps) != 1 || gaps[0].First != 6 || gaps[0].Last != 6 {
		s.Fatalf("the gaps are %v, want message 6 alone", gaps)
	}
}
