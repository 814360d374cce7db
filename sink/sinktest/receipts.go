package sinktest

import (
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/load"
	sinkreceipt "github.com/bucketgate/bucketgate/sink/load/receipt"
)

var receiptTests = tests{
	"a receipt is a number and a stamp":                   exactReceipts,
	"a mark vouches for no message":                       marksAreNoProof,
	"receipts far apart are found":                        receiptsFarApart,
	"a gap is recorded until it is shut":                  gaps,
	"a filled gap stays filled in the stream's next life": filledGap,
	"a stream set back, and one recreated":                newNumbering,
	"a stream recreated under a clock that is behind":     recreatedInThePast,
	"the unread end of a deleted stream is a gap":         unreadEnd,
	"a late mark of a deleted stream is ignored":          lateMark,
	"drops on a shared stream are a possible gap":         possibleGap,
	"a message is known by its earlier digest":            earlierDigest,
	"digests are confirmed and pruned":                    digests,
	"pruning fences a ledger":                             fence,
	"a load older than its ledger":                        loadOlderThanLedger,
	"damaged receipts stop the loader":                    damagedReceipts,
	"a database set back stops the loader":                databaseSetBack,
	"an id that comes again stops every loader":           idComesAgain,
	"a claim is renewed, and dropped":                     claims,
}

// denseMark is that of a stream which carries only the feed's messages, and was made before any of them.
func denseMark(last int) bucketer.Mark {
	return bucketer.Mark{Scope: stream, Last: uint64(last), Stored: uint64(last), Dense: true, Stamp: receipt(last).Stamp, Created: 1, Born: 1}
}

// madeAt returns a mark like m of a stream that was made at another time.
func madeAt(created int64, m bucketer.Mark) bucketer.Mark {
	m.Created, m.Born, m.Stamp = created, created, created+1
	return m
}

// pass commits a mark, and returns the gaps that it shows.
func (g *gateway) pass(mark bucketer.Mark) []string {
	g.Helper()
	load := g.fill()
	load.Mark = &mark
	return describeGaps(g.commit(load).Gaps)
}

func (g *gateway) mark(last int) []string {
	g.Helper()
	return g.pass(denseMark(last))
}

func describeGaps(gaps []sinkreceipt.Gap) (described []string) {
	for _, gap := range gaps {
		text := fmt.Sprintf("%d-%d", gap.First, gap.Last)
		if gap.Possible {
			text += "?"
		}
		described = append(described, text)
	}
	return described
}

func (g *gateway) expectGaps(want ...string) {
	g.Helper()
	g.equal("gaps", describeGaps(g.status().Gaps), want)
}

// placed gives messages other receipts.
func placed(messages []message, place func(i int) (seq uint64, stamp int64)) []message {
	for i := range messages {
		messages[i].receipt.Seq, messages[i].receipt.Stamp = place(i)
	}
	return messages
}

func exactReceipts(s *site) {
	g := s.start(salesFeed)
	g.load(placed(sales(1, 4), func(i int) (uint64, int64) { return uint64(i + 1), int64(100 * (i + 1)) })...)
	// The same numbers, and stamps that lie between those.
	again := placed(sales(5, 7), func(i int) (uint64, int64) { return uint64(i + 1), int64(150 + 100*i) })
	s.equal("known beforehand", g.ledger.Contains(s.ctx, again[1].receipt), false)
	g.load(again...)
	for _, g := range []*gateway{g, s.start(salesFeed)} {
		s.equal("known", g.ledger.Contains(s.ctx, again[1].receipt), true)
		s.equal("sent again", g.load(again...).Summary.Tally, bucketer.Tally{Redelivered: 3})
	}
	g.expectSales(7)
}

// marksAreNoProof is a feed whose subject is widened, or a gateway that holds a message which the stream has dropped.
func marksAreNoProof(s *site) {
	g, all := s.start(salesFeed), sales(1, 6)
	shared := denseMark(0)
	shared.Dense = false
	g.pass(shared)
	g.load(all[0], all[2], all[4])
	shared.Last, shared.Stamp = 6, receipt(6).Stamp
	s.equal("gaps", g.pass(shared), []string{})
	s.equal("passed", g.ledger.Passed(shared), true)
	s.equal("redelivered", s.start(salesFeed).load(all...).Summary.Redelivered, int64(3))
	g.expectSales(6)
}

func receiptsFarApart(s *site) {
	g, numbers := s.start(salesFeed), []uint64{1 << 40, 1, 65_535, 65_536, 65_537, 1_000_000}
	spread := func() []message {
		return placed(sales(1, len(numbers)), func(i int) (uint64, int64) { return numbers[i], int64(5 - i%2) })
	}
	g.load(spread()...)
	other := s.start(salesFeed)
	for _, m := range spread() {
		s.equal("known", other.ledger.Contains(s.ctx, m.receipt), true)
		other.load(m)
	}
	g.load(spread()...)
	g.expectSales(len(numbers))
}

func gaps(s *site) {
	g := s.start(salesFeed)
	s.equal("gaps before the first mark", g.mark(10), []string{})
	g.load(sales(11, 50)...)
	g.load(append(sales(201, 250), sales(252, 300)...)...)
	s.equal("gaps", g.mark(300), []string{"51-200", "251-251"})
	s.equal("gaps found again", g.mark(300), []string{})
	g.mismatch("gap", "51-200")
	g.load(sales(100, 150)...)
	g.expectGaps("51-99", "151-200", "251-251")
	g.load(sales(51, 251)...)
	g.verify()
}

func newNumbering(s *site) {
	g := s.start(salesFeed)
	g.mark(0)
	g.load(sales(1, 4)...)
	g.mark(4)
	reused := placed(sales(5, 6), func(i int) (uint64, int64) { return uint64(3 + i), receipt(5 + i).Stamp })
	g.load(append(sales(2, 2), reused...)...)

	born := receipt(7).Stamp
	g.pass(madeAt(born, denseMark(0)))
	recreated := placed(sales(7, 8), func(i int) (uint64, int64) { return uint64(1 + i), born + int64(i) })
	for _, g := range []*gateway{g, s.start(salesFeed)} {
		g.load(recreated...)
	}
	g.expectSales(8)
	s.equal("gaps in the new numbering", g.pass(madeAt(born, denseMark(3))), []string{"3-3"})
	s.equal("a copy from the old one", g.load(sales(3, 3)...).Summary.Tally, bucketer.Tally{Redelivered: 1})
	g.mismatch("gap", "3-3")
}

func recreatedInThePast(s *site) {
	const hour = int64(time.Hour)
	g := s.start(salesFeed)
	g.pass(madeAt(5*hour, denseMark(0)))
	g.load(placed(sales(1, 4), func(i int) (uint64, int64) { return uint64(1 + i), (5 + int64(i)) * hour })...)
	last := madeAt(5*hour, denseMark(4))
	last.Stamp = 10 * hour
	g.pass(last)

	g.pass(madeAt(6*hour, denseMark(0)))
	g.load(placed(sales(5, 6), func(i int) (uint64, int64) { return uint64(2 + i), 6*hour + int64(1+i) })...)
	g.expectSales(6)
	s.equal("gaps", g.pass(madeAt(6*hour, denseMark(3))), []string{"1-1"})
}

func unreadEnd(s *site) {
	g := s.start(salesFeed)
	g.mark(0)
	g.load(sales(1, 3)...)
	behind := denseMark(2)
	behind.Stored = 8
	g.pass(behind)
	s.equal("gaps", g.pass(madeAt(receipt(100).Stamp, denseMark(0))), []string{"4-8"})
	g.load(sales(4, 5)...) // a gateway still held these
	g.expectGaps("6-8")
}

func lateMark(s *site) {
	const hour = int64(time.Hour)
	frozen, g := s.start(salesFeed), s.start(salesFeed)
	g.pass(madeAt(hour, denseMark(0)))
	late := frozen.fill()
	late.Mark = new(madeAt(hour, denseMark(9)))
	g.pass(madeAt(2*hour, denseMark(0)))
	frozen.commit(late)
	g.expectGaps()
}

func possibleGap(s *site) {
	g := s.start(salesFeed)
	shared := func(last int, dropped uint64, deleted int64) []string {
		mark := denseMark(last)
		mark.Dense, mark.Dropped, mark.Deleted, mark.DeletedTo = false, dropped, deleted, mark.Stored
		return g.pass(mark)
	}
	shared(0, 0, 0)
	g.load(sales(1, 2)...)
	s.equal("while all is there", shared(10, 0, 0), []string{})
	s.equal("once it was passed", shared(12, 10, 0), []string{})
	s.equal("before it was passed", shared(20, 15, 0), []string{"13-15?"})
	s.equal("again", shared(30, 25, 0), []string{})
	g.expectGaps("13-25?")
	shared(40, 25, 1)
	g.expectGaps("13-40?")
}

func claims(s *site) {
	log := sinkreceipt.NewClaims(s.open(), "sales")
	claim, hasRead, err := log.Claim(s.ctx, stream)
	s.must(err)
	s.equal("without tables", []any{claim, hasRead}, []any{bucketer.Claim{}, false})

	s.start(salesFeed).mark(0)
	renew := func() bucketer.Claim {
		claim, err := log.RenewClaim(s.ctx)
		s.must(err)
		return claim
	}
	first, second := renew(), renew()
	claim, hasRead, err = log.Claim(s.ctx, stream)
	s.must(err)
	s.equal("stored", []any{claim, hasRead}, []any{second, true})
	s.equal("covers", []bool{second.Covers(first), first.Covers(second)}, []bool{true, false})
	s.must(log.DropClaim(s.ctx))
	s.equal("covers a new owner's", second.Covers(renew()), false)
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

func earlierDigest(s *site) {
	g, again := s.start(salesFeed), sales(1, 3)
	g.load(hashed(1, 2)...)
	for i := range again {
		again[i].receipt.Digest = digest(1 + i).Digest
	}
	s.equal("redelivered", g.load(again...).Summary.Redelivered, int64(2))
	g.expectSales(3)
}

// pruneAll keeps nothing that may go, whatever the clocks say.
var pruneAll = clean.Retention{Log: -time.Minute, Digests: -time.Minute}

func digests(s *site) {
	g := s.start(salesFeed)
	knows := func(ledger *load.Ledger) []bool {
		return []bool{ledger.Contains(s.ctx, digest(1)), ledger.Contains(s.ctx, digest(3))}
	}
	confirmed := g.load(hashed(1, 2)...)
	g.load(hashed(2, 4)...)
	s.must(g.ledger.Confirm(s.ctx, confirmed))
	s.equal("while an open bucket may hold a copy", knows(g.ledger), []bool{true, true})
	s.equal("in a new ledger", knows(s.start(salesFeed).ledger), []bool{false, true})
	s.must(g.ledger.Confirm(s.ctx, g.load(hashed(5, 5)...)))
	s.equal("once a later bucket is settled", knows(g.ledger), []bool{false, true})

	s.must(clean.Prune(s.ctx, g.feed, clean.Retention{Log: time.Hour, Digests: time.Hour}))
	s.expect("SELECT commit_no FROM ctrl_receipt", "1", "2", "3")
	s.must(clean.Prune(s.ctx, g.feed, pruneAll))
	s.expect("SELECT commit_no FROM ctrl_receipt", "2")
	s.start(salesFeed).load(hashed(3, 4)...)
	g.load(hashed(6, 6)...)
	g.expectSales(6)
}

func fence(s *site) {
	frozen, other := s.start(salesFeed), s.start(salesFeed)
	load := frozen.reserve(hashed(1, 3)...)
	s.must(other.ledger.Confirm(s.ctx, other.load(hashed(1, 3)...)))
	s.must(clean.Prune(s.ctx, other.feed, pruneAll))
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

func (g *gateway) cannotCommit(load *load.Pending, reason string) {
	g.Helper()
	err := g.ledger.Commit(g.ctx, load, nil)
	if err == nil {
		g.Fatal("the load was committed")
	}
	g.mentions(err.Error(), reason)
}

func damagedReceipts(s *site) {
	g := s.start(salesFeed)
	s.start(salesFeed).load(sales(1, 3)...)
	s.exec("UPDATE ctrl_receipt_page SET receipts = ?", []byte{1, 0})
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

	g.pass(madeAt(receipt(100).Stamp, denseMark(0)))
	g.expectGaps("6-6")
}

func idComesAgain(s *site) {
	if s.dialect.Detacher != nil {
		s.Skip("ids are made ahead, and the database cannot be restored under a connection")
	}
	g := s.start(salesFeed)
	other, err := load.OpenLedger(s.ctx, g.feed)
	s.must(err)
	g.load(sales(1, 3)...)
	s.exec("UPDATE ctrl_counter SET n = 0 WHERE name = 'bg_bucket'")
	for _, ledger := range []*load.Ledger{g.ledger, other} {
		err := ledger.Reserve(s.ctx, g.fill(sales(4, 4)...))
		s.mentions(fmt.Sprint(err), "set back")
	}
}
