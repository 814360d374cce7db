package sinktest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

const rangesFeed = salesColumns + salesFact + `
  ranges:
    kind: aggregate
    priority: 2
    every: day
    by: [till]
    measures: {sales: count, takings: sum(price), lowest: min(price), most: max(price), mean_price: avg(price)}
`

var retractTests = tests{
	"a dropped bucket leaves facts and aggregates, extremes too": func(s *site) {
		g := s.start(rangesFeed)
		g.send("1|T1|2026-03-01 10:00:00|1|5.00", "2|NULL|2026-03-01 10:00:00|1|NULL", "3|T3|2026-03-02 10:00:00|1|3.00")
		bad := g.send("4|T1|2026-03-01 11:00:00|1|0.01", "5|T1|2026-03-01 11:00:00|1|900.00", "6|NULL|2026-03-01 11:00:00|1|2.00", "7|T2|2026-03-01 11:00:00|1|1.00")
		g.send("8|T1|2026-03-01 12:00:00|1|7.00")
		g.finish()

		s.equal("undone", g.retract(bad.ID), []string{"ranges 4", "fact_sales 4"})
		s.expect("SELECT txn FROM {fact_sales}", "1", "2", "3", "8")
		s.expect("SELECT till, sales, takings, lowest, most, mean_price FROM {ranges}", "T1|2|12|5|7|6", "NULL|1|NULL|NULL|NULL|NULL", "T3|1|3|3|3|3")
		s.expect("SELECT COUNT(*) FROM {dim_till} WHERE till = 'T2'", "1")
		s.equal("status", g.logged(bad.ID).Status, bucketlog.Retracted)
		s.equal("ledger", g.status().Ledger, bucketer.Tally{Messages: 8, Loaded: 8, Rows: 8})
		s.equal("undone a second time", g.retract(bad.ID), []string{})
		g.verify()

		g.forgetLog()
		g.verify()
		_, err := replay.Retract(s.ctx, g.feed, bad.ID, g.outletOf)
		s.failsWith(err, bucketlog.ErrNotLogged)
	},

	"a bucket that is staged or partly delivered gets no further": func(s *site) {
		g := s.start(salesFeed)
		g.load(sales(1, 2)...)
		partly := g.load(sales(3, 4)...)
		g.drain("fact_sales")
		staged := g.load(sales(5, 6)...)
		s.equal("undone", g.retract(partly.ID), []string{"fact_sales 2"})
		s.equal("undone", g.retract(staged.ID), []string{})
		s.equal("status", g.logged(staged.ID).Status, bucketlog.Retracted)
		g.verify()
		g.expectSales(2)
		s.equal("a redelivery is caught", g.ledger.Contains(s.ctx, receipt(5)), true)
	},

	"beside deliveries": func(s *site) {
		g, operator := s.start(salesFeed), s.start(salesFeed)
		g.load(sales(1, 2)...)
		var bad []int64
		for first := 3; first < 11; first += 2 {
			bad = append(bad, g.load(sales(first, first+1)...).ID)
		}
		s.together(g.deliverBeside("fact_sales"), g.deliverBeside("till_hours"), func() error {
			for _, id := range bad {
				if _, err := replay.Retract(s.ctx, operator.feed, id, operator.outletOf); err != nil {
					return err
				}
			}
			return nil
		})
		g.expectSales(2)
	},

	"rows that an unfinished delivery has sent are named": func(s *site) {
		g := s.start(salesColumns + "deliver: {out: {kind: publish, nats: {stream: OUT, subject: out}, columns: [price]}}")
		id := g.load(sales(1, 3)...).ID
		g.deliverer("out").Output = outletFunc(func(p *outbound.Batch) error {
			p.Sent.Store(2)
			return errCrash
		})
		delivery, _, err := g.deliverer("out").DeliverNext(s.ctx)
		s.must(err)
		s.failsWith(delivery.Failure, errCrash)
		undone, err := replay.Retract(s.ctx, g.feed, id, g.outletOf)
		s.must(err)
		s.equal("deliverers with rows", len(undone), 1)
		s.equal("rows sent", undone[0].Rows, int64(2))
		s.mentions(undone[0].Stays, "cannot be called back")
		s.expect("SELECT row_count FROM ctrl_deliverer", "0")
		g.finish()
	},

	"the dimensions that keep its members are named": func(s *site) {
		g := s.start(strings.Replace(salesFeed, "{key: [till]}", "{key: [till], attributes: [qty], history: true}", 1))
		id := g.load(sales(1, 2)...).ID
		g.drain("fact_sales")
		undone, err := replay.Retract(s.ctx, g.feed, id, g.outletOf)
		s.must(err)
		s.mentions(undone[0].Stays, "its members stay in dim_till, without the attributes")
	},

	"corrected copies are no repeats": func(s *site) {
		g := s.start(dedupedSales)
		g.retract(g.load(sales(1, 2)...).ID)
		g.load(resent(11, 1), resent(12, 2))
		g.expectSales(2)
	},

	"what cannot be undone is named, and never doubled": func(s *site) {
		g, shelf := s.start(salesFeed), new(shelf)
		id := shelf.load(g, sales(1, 2)...)
		g.finish()
		g = s.start(salesColumns + salesFact)
		undone, err := replay.Retract(s.ctx, g.feed, id, g.outletOf)
		s.must(err)
		kept := slices.DeleteFunc(undone, func(u replay.Undoing) bool { return !u.Kept })
		s.equal("deliverers that keep it", len(kept), 1)
		s.equal("the one", kept[0].Deliverer, "till_hours")
		s.mentions(kept[0].Stays, "no longer has")
		s.equal("passed over", len(shelf.replay(g, id, revive).PassedOver), 1)
		s.start(salesFeed + "    description: back again\n").expectSales(2)
	},
}

// retract lists each deliverer with the rows that it had.
func (g *gateway) retract(id int64) (undone []string) {
	g.Helper()
	all, err := replay.Retract(g.ctx, g.feed, id, g.outletOf)
	g.must(err)
	for _, u := range all {
		undone = append(undone, fmt.Sprint(u.Deliverer, " ", u.Rows))
	}
	return undone
}

func (g *gateway) logged(id int64) bucketlog.Bucket {
	g.Helper()
	b, err := bucketlog.Get(g.ctx, g.store.Read, id)
	g.must(err)
	return b
}

// deliverBeside is a step that delivers until nothing is ready. A bucket may be taken from under it, which is no failure.
func (g *gateway) deliverBeside(name string) func() error {
	d := g.deliverer(name)
	return func() error {
		for {
			if _, found, err := d.DeliverNext(g.ctx); err != nil || !found {
				return err
			}
		}
	}
}
