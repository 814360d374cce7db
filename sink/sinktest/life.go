package sinktest

import (
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/control/heartbeat"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/status"
)

var lifeTests = tests{
	"from the queue to the warehouse": bucketLife,
	"two stores start at once":        startAtOnce,
	"a newer format is refused":       newerFormat,
	"controls and reports":            controlsAndReports,
}

func bucketLife(s *site) {
	g := s.start(strings.Replace(salesFeed, "kind: fact", "kind: fact\n    partition: day", 1))
	const state = "SELECT bucket_id, status FROM " + takenBuckets
	load := g.reserve(append(
		numbered(1, "1|T1|2026-03-01 10:05:00|2|1.25", "2|T2|2026-03-01 10:10:00|1|0.10", "3|T1|2026-03-02 09:00:00|3|7"),
		message{receipt: receipt(4), reject: bucketer.Reject{Payload: []byte("{"), Origin: "#4", Reason: "broken"}})...)
	s.expect(state, "1|loading")
	load.Mark = &bucketer.Mark{Scope: stream, Stamp: receipt(0).Stamp}
	g.commit(load)
	s.expect(state, "1|loaded")
	s.equal("partitions", s.partitions("sales"), []int64{1})
	g.drain("fact_sales")
	s.expect(state, "1|delivering")
	g.drain("till_hours")
	s.expect(state, "1|delivered")
	g.send("5|T1|2026-03-01 10:59:59|1|2.50")
	g.finish()
	s.expect(state, "1|deleted", "2|deleted")

	s.expect("SELECT f.bucket_id, f.txn, d.till, f.ts, f.qty, f.price FROM {fact_sales} f JOIN {dim_till} d ON d.till_key = f.till_key",
		"1|1|T1|2026-03-01 10:05:00|2|1.25", "1|2|T2|2026-03-01 10:10:00|1|0.1", "1|3|T1|2026-03-02 09:00:00|3|7", "2|5|T1|2026-03-01 10:59:59|1|2.5")
	s.expect("SELECT period_start, till, sales, units, takings, mean_price FROM {till_hours}",
		"2026-03-01 10:00:00|T1|2|3|3.75|1.875", "2026-03-01 10:00:00|T2|1|1|0.1|0.1", "2026-03-02 09:00:00|T1|1|3|7|7")

	feedStatus := g.status()
	s.equal("ledger", feedStatus.Ledger, bucketer.Tally{Messages: 5, Loaded: 4, Rejected: 1, Rows: 4})
	s.equal("rows delivered", []int64{feedStatus.Deliverers[0].Rows, feedStatus.Deliverers[1].Rows}, []int64{4, 4})
	log, err := status.FindBuckets(s.ctx, g.store, status.BucketFilter{Feed: "sales"})
	s.must(err)
	s.equal("buckets in the log", len(log), 2)
	b := log[0]
	s.equal("the first bucket", []any{b.Status, b.Tally, b.ClosedBy, b.Earliest, b.Latest}, []any{
		bucketlog.Deleted,
		bucketer.Tally{Messages: 4, Loaded: 3, Rejected: 1, Rows: 3},
		"drain",
		time.Date(2026, 3, 1, 10, 5, 0, 0, time.UTC), time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC),
	})
	if b.LoadRate <= 0 || b.DeliveryRate <= 0 || b.StartedAt.IsZero() || b.EndedAt.Before(b.StartedAt) || b.DeliveredAt.Before(b.EndedAt) {
		s.Errorf("the rates or times make no sense: %+v", b)
	}
}

func startAtOnce(s *site) {
	file := s.parse(salesFeed)
	start := func(store *sink.Store) func() error {
		return func() error {
			if err := migrate.Prepare(s.ctx, store); err != nil {
				return err
			}
			_, err := migrate.Register(s.ctx, store, file)
			return err
		}
	}
	s.failsWith(control.Check(s.ctx, s.open()), control.ErrNoTables)
	s.together(start(s.open()), start(s.open()))
	s.expect("SELECT format_version FROM ctrl_format", "2")
	s.expect("SELECT feed, feed_version FROM ctrl_feed_version", "sales|1")
	s.expect("SELECT name FROM ctrl_deliverer", "fact_sales", "till_hours")
}

func newerFormat(s *site) {
	s.start(salesFeed)
	s.exec("UPDATE ctrl_format SET format_version = 99")
	s.refused(migrate.Prepare(s.ctx, s.open()), "version 99", "upgrade")
}

func controlsAndReports(s *site) {
	g := s.start(salesFeed)
	s.failsWith(action.SetBucketSize(s.ctx, g.store, "other", 500, action.Author{}), control.ErrUnknownFeed)
	for _, want := range []action.Controls{{BucketSize: 500}, {}} {
		s.must(action.SetBucketSize(s.ctx, g.store, "sales", want.BucketSize, action.Author{}))
		controls, err := g.ledger.Refresh(s.ctx)
		s.must(err)
		s.equal(fmt.Sprintf("the controls %+v are %+v", controls, want), controls == want, true)
	}
	s.must(heartbeat.Report(s.ctx, g.store, "sales", heartbeat.Gateway{Name: "a", Roles: "loader"}))
	s.must(heartbeat.Report(s.ctx, g.store, "sales", heartbeat.Gateway{Name: "a", Roles: "loader", Problem: "stuck"}))
	gateways := g.status().Gateways
	s.equal("gateways", len(gateways), 1)
	s.equal("problem", gateways[0].Problem, "stuck")
	s.must(heartbeat.Leave(s.ctx, g.store, "a"))
	s.equal("gateways", len(g.status().Gateways), 0)
}
