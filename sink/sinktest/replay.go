package sinktest

import (
	"fmt"
	"math"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

var replayTests = tests{
	"each message counts once, with its latest outcome": func(s *site) {
		g := s.start(salesFeed)
		g.load(refused(1), sales(2, 2)[0], refused(3))
		g.load(refused(4))
		rejects := g.storedRejects()
		s.equal("envelope", string(rejects[1].Envelope), "envelope 3")
		s.equal("payload", string(rejects[1].Payload), "payload 3")

		again := message{receipt: rejects[2].Receipt(), reject: bucketer.Reject{Reason: "still bad"}}
		g.load(mended(rejects[0], 1), mended(rejects[1], 3), again)
		s.equal("ledger", g.status().Ledger, bucketer.Tally{Messages: 4, Loaded: 3, Rejected: 1, Rows: 3})
		s.expect("SELECT reason FROM ctrl_reject", "still bad")
		s.expect("SELECT scope FROM ctrl_sequence UNION ALL SELECT scope FROM ctrl_receipt", stream)
		g.expectSales(3)
	},

	"a reject outlives its bucket's row": func(s *site) {
		g := s.start(salesFeed)
		g.load(sales(1, 1)[0], refused(2))
		g.finish()
		g.forgetLog()
		g.load(mended(g.storedRejects()[0], 2))
		s.equal("ledger", g.status().Ledger, bucketer.Tally{Messages: 2, Loaded: 2, Rows: 2})
		g.expectSales(2)
	},

	"of two replays only one commits": func(s *site) {
		a, b := s.start(salesFeed), s.start(salesFeed)
		a.load(refused(1), refused(2))
		rejects := a.storedRejects()
		first, late := a.reserve(mended(rejects[0], 1)), b.reserve(mended(rejects[0], 1), mended(rejects[1], 2))
		a.commit(first)
		if b.ledger.Commit(s.ctx, late, nil) == nil {
			s.Fatal("a reject was replayed twice")
		}
		b = s.start(salesFeed)
		b.load(mended(b.storedRejects()[0], 2))
		s.must(clean.Sweep(s.ctx, b.feed, 0))
		b.expectSales(2)
	},
}

func refused(seq int) message {
	return message{receipt: receipt(seq), reject: bucketer.Reject{
		Payload: fmt.Appendf(nil, "payload %d", seq), Envelope: fmt.Appendf(nil, "envelope %d", seq), Reason: "bad",
	}}
}

// mended is a reject that now reads as a sale.
func mended(r reject.Reject, txn int) message {
	return message{receipt: r.Receipt(), rows: sales(txn, txn)[0].rows}
}

func (g *gateway) storedRejects() (all []reject.Reject) {
	g.Helper()
	for after := (reject.Reject{}); ; after = all[len(all)-1] {
		page, err := reject.After(g.ctx, g.store, g.feed.Name, after, math.MaxInt64)
		g.must(err)
		if len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}
