package replaying

import (
	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// ReplayTests are the cases for replaying rejects.
var ReplayTests = rig.Tests{
	"each message counts once, with its latest outcome": func(s *rig.Site) {
		g := s.Start(rig.SalesFeed)
		g.Load(rig.RefusedMessage(1), rig.Sales(2, 2)[0], rig.RefusedMessage(3))
		g.Load(rig.RefusedMessage(4))
		rejects := rig.StoredRejects(g)
		s.Equal("envelope", string(rejects[1].Envelope), "envelope 3")
		s.Equal("payload", string(rejects[1].Payload), "payload 3")

		again := rig.Message{Receipt: rejects[2].Receipt(), Reject: bucketer.Reject{Reason: "still bad"}}
		g.Load(rig.Fixed(rejects[0], 1), rig.Fixed(rejects[1], 3), again)
		s.Equal("ledger", g.Status().Ledger, bucketer.Tally{Messages: 4, Loaded: 3, Rejected: 1, Rows: 3})
		s.Expect("SELECT reason FROM ctrl_reject", "still bad")
		s.Expect("SELECT scope FROM ctrl_sequence UNION ALL SELECT scope FROM ctrl_receipt", rig.Stream)
		g.ExpectSales(3)
	},

	"a reject outlives its bucket's row": func(s *rig.Site) {
		g := s.Start(rig.SalesFeed)
		g.Load(rig.Sales(1, 1)[0], rig.RefusedMessage(2))
		g.Finish()
		g.ForgetLog()
		g.Load(rig.Fixed(rig.StoredRejects(g)[0], 2))
		s.Equal("ledger", g.Status().Ledger, bucketer.Tally{Messages: 2, Loaded: 2, Rows: 2})
		g.ExpectSales(2)
	},

	"of two replays only one commits": func(s *rig.Site) {
		a, b := s.Start(rig.SalesFeed), s.Start(rig.SalesFeed)
		a.Load(rig.RefusedMessage(1), rig.RefusedMessage(2))
		rejects := rig.StoredRejects(a)
		first, late := a.Reserve(rig.Fixed(rejects[0], 1)), b.Reserve(rig.Fixed(rejects[0], 1), rig.Fixed(rejects[1], 2))
		a.Commit(first)
		if b.Ledger.Commit(s.Ctx, late, nil) == nil {
			s.Fatal("a reject was replayed twice")
		}
		b = s.Start(rig.SalesFeed)
		b.Load(rig.Fixed(rig.StoredRejects(b)[0], 2))
		s.Must(clean.Sweep(s.Ctx, b.Feed, 0))
		b.ExpectSales(2)
	},
}
