package sinktest

import (
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
)

var upgradeTests = tests{
	"ranges of format 1 vouch only for what buckets took": upgradedRanges,
	"ranges of format 1 end with their stream":            upgradedRangesEnd,
}

// storeAsRanges turns the feed's receipts into those of format 1, once a mark has passed a number.
func (g *gateway) storeAsRanges(last int) {
	g.Helper()
	passed := bucketer.Range{Span: bucketer.Span{First: 1, Last: uint64(last)}, MaxStamp: receipt(last).Stamp}
	stored := bucketer.StoredRanges{Passed: uint64(last), MarkedAt: passed.MaxStamp, Lists: []bucketer.Ranges{{passed}}}
	g.exec("DELETE FROM ctrl_receipt_page")
	g.exec("DELETE FROM ctrl_sequence")
	g.exec("INSERT INTO ctrl_receipt (feed, scope, commit_no, receipts) VALUES ('sales', ?, 1, ?)", stream, stored.Encode())
	g.exec("UPDATE ctrl_format SET format_version = 1")
}

func upgradedRanges(s *site) {
	old, all := s.start(salesFeed), sales(1, 6)
	old.load(all[0], all[2], all[4])
	old.storeAsRanges(6)

	g := s.start(salesFeed)
	s.equal("gaps", g.mark(6), []string{})
	s.equal("redelivered", g.load(all...).Summary.Redelivered, int64(3))
	g.expectSales(6)
}

func upgradedRangesEnd(s *site) {
	old := s.start(salesFeed)
	old.load(sales(1, 4)...)
	old.storeAsRanges(4)

	g := s.start(salesFeed)
	g.pass(madeAt(-2*int64(time.Second), denseMark(4)))
	g.pass(madeAt(receipt(1).Stamp, denseMark(0)))
	g.load(placed(sales(5, 6), func(i int) (uint64, int64) { return uint64(1 + i), receipt(2 + i).Stamp })...)
	g.expectSales(6)
}
