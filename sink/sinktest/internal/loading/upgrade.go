package loading

import (
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// UpgradeTests are the cases for upgrading the control tables.
var UpgradeTests = rig.Tests{
	"ranges of format 1 vouch only for what buckets took": upgradedRanges,
	"ranges of format 1 end with their stream":            upgradedRangesEnd,
}

// storeAsRanges turns the feed's receipts into those of format 1, once a mark has passed a number.
func storeAsRanges(g *rig.Gateway, last int) {
	g.Helper()
	passed := bucketer.Range{Span: bucketer.Span{First: 1, Last: uint64(last)}, MaxStamp: rig.Receipt(last).Stamp}
	stored := bucketer.StoredRanges{Passed: uint64(last), MarkedAt: passed.MaxStamp, Lists: []bucketer.Ranges{{passed}}}
	g.Exec("DELETE FROM ctrl_receipt_page")
	g.Exec("DELETE FROM ctrl_sequence")
	g.Exec("INSERT INTO ctrl_receipt (feed, scope, commit_no, receipts) VALUES ('sales', ?, 1, ?)", rig.Stream, stored.Encode())
	g.Exec("UPDATE ctrl_format SET format_version = 1")
}

func upgradedRanges(s *rig.Site) {
	old, all := s.Start(rig.SalesFeed), rig.Sales(1, 6)
	old.Load(all[0], all[2], all[4])
	storeAsRanges(old, 6)

	g := s.Start(rig.SalesFeed)
	s.Equal("gaps", rig.CommitMark(g, 6), []string{})
	s.Equal("redelivered", g.Load(all...).Summary.Redelivered, int64(3))
	g.ExpectSales(6)
}

func upgradedRangesEnd(s *rig.Site) {
	old := s.Start(rig.SalesFeed)
	old.Load(rig.Sales(1, 4)...)
	storeAsRanges(old, 4)

	g := s.Start(rig.SalesFeed)
	rig.PassMark(g, madeAt(-2*int64(time.Second), rig.DenseMark(4)))
	rig.PassMark(g, madeAt(rig.Receipt(1).Stamp, rig.DenseMark(0)))
	g.Load(placed(rig.Sales(5, 6), func(i int) (uint64, int64) { return uint64(1 + i), rig.Receipt(2 + i).Stamp })...)
	g.ExpectSales(6)
}
