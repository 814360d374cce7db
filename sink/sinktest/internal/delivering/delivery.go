package delivering

import (
	"time"

	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// DeliveryTests are the cases for picking and recording deliveries.
var DeliveryTests = rig.Tests{
	"a last pass leaves later buckets":    lastPassEnds,
	"priorities, oldest first":            priorities,
	"two gateways race":                   racingDeliverers,
	"a failure holds only its own bucket": failingDelivery,
	"failing buckets take turns":          retriesTakeTurns,
	"a deliverer is added and removed":    addedAndRemoved,
	"no deliverers, no cleaning":          noDeliverers,

	"a failed sql delivery is not overtaken":       failedVoid,
	"a blocked sql delivery is not overtaken":      blockedVoid,
	"a bucket still loading is not overtaken":      slowLoad,
	"an abandoned load holds nothing up for long":  abandonedLoad,
	"a fact that fills a history is not overtaken": failedHistoryFact,
}

func priorities(s *rig.Site) {
	g := s.Start(rig.SalesFeed + rig.SalesCopy)
	early := g.Reserve(rig.Sales(1, 1)...)
	g.Load(rig.Sales(2, 2)...)
	g.Load(rig.Sales(3, 3)...)
	g.Commit(early)
	s.Equal("before priority 1", g.Drain("till_hours"), []int64{})
	s.Equal("priority 1", g.Drain("fact_copy"), []int64{1, 2, 3})
	s.Equal("before all of priority 1", g.Drain("till_hours"), []int64{})
	g.DeliverNext("fact_sales")
	s.Equal("behind priority 1", g.Drain("till_hours"), []int64{1})
	s.Equal("waiting", g.Status().Deliverers[0].Waiting, int64(2))
	g.Clean(2, 3)
	g.ExpectSales(3)
}

func racingDeliverers(s *rig.Site) {
	a, b := s.Start(rig.SalesFeed), s.Start(rig.SalesFeed)
	for first := 1; first <= 100; first += 10 {
		a.Load(rig.Sales(first, first+9)...)
	}
	s.Together(rig.Drainer(a, "fact_sales"), rig.Drainer(b, "fact_sales"))
	s.Together(rig.Drainer(a, "till_hours"), rig.Drainer(b, "till_hours"))
	s.Expect("SELECT status, attempts, COUNT(*) FROM ctrl_bucket_deliverer GROUP BY status, attempts", "done|1|20")
	a.ExpectSales(100)
}

func failingDelivery(s *rig.Site) {
	g := s.Start(rig.SalesFeed + rig.SalesDays)
	g.Obstruct("fact_sales", "qty")
	g.Send(rig.Sale("1|A", "1"), rig.Sale("2|A", "1"), rig.Sale("5|A", "1"))
	g.Send(rig.Sale("3|B", "2"))
	failed := g.DeliverNext("fact_sales")
	if failed.Bucket != 1 || failed.Failure == nil || failed.Attempt != 1 {
		s.Fatalf("the first delivery was %+v, want bucket 1 to fail", failed)
	}
	s.Exec("UPDATE ctrl_bucket_deliverer SET retry_at = ? WHERE status = 'failed'", s.Instant(time.Now().Add(time.Hour)))
	for _, name := range []string{"fact_sales", "till_hours", "sales_days"} {
		s.Equal("buckets for "+name, g.Drain(name), []int64{2})
	}
	g.Clean(1)
	g.Verify()
	s.Expect("SELECT till FROM {dim_till}", rig.Null, "B")
	status := g.Status().Deliverers[0]
	s.Equal("status", []any{status.Failed, status.FailedBucket, status.LastError != ""}, []any{int64(1), int64(1), true})

	s.Must(deliver.RetryFailed(s.Ctx, g.Feed))
	s.Equal("attempt", g.DeliverNext("fact_sales").Attempt, int64(2))
	s.Exec("DROP INDEX {obstacle}")
	s.Eventually("the retry", func() bool { return len(g.Drain("fact_sales")) > 0 })
	g.Finish()
	s.Expect("SELECT txn FROM {fact_sales}", "1", "2", "3", "5")
	s.Expect("SELECT sales FROM {sales_days}", "4")
}

func retriesTakeTurns(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	g.Obstruct("fact_sales", "qty")
	g.Send(rig.Sale("1|A", "1"), rig.Sale("2|A", "1"), rig.Sale("5|A", "1"))
	g.Send(rig.Sale("3|A", "1"), rig.Sale("4|A", "1"), rig.Sale("6|A", "1"))
	g.Deliverer("fact_sales").RetriesDueBy = g.Store.Now()
	s.Equal("first tries", []int64{g.DeliverNext("fact_sales").Bucket, g.DeliverNext("fact_sales").Bucket}, []int64{1, 2})

	due := "UPDATE ctrl_bucket_deliverer SET retry_at = ? WHERE status = 'failed' AND bucket_id = ?"
	now := g.Store.Now()
	s.Exec(due, s.Instant(now), 1)
	s.Exec(due, s.Instant(now.Add(-time.Microsecond)), 2)
	s.Equal("retries due before the pass", len(g.Drain("fact_sales")), 0)
	g.Deliverer("fact_sales").RetriesDueBy = now
	s.Equal("the retry that has waited longest", g.DeliverNext("fact_sales").Bucket, int64(2))
}

func addedAndRemoved(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	g.Load(rig.Sales(1, 1)...)
	g.Finish()
	g.Load(rig.Sales(2, 2)...)
	g.Deliver()
	g.Load(rig.Sales(3, 3)...)

	g = s.Start(rig.SalesFeed + rig.SalesCopy)
	g.Clean(2, 3)
	s.Equal("buckets for the new deliverer", g.Drain("fact_copy"), []int64{2, 3})
	g.Load(rig.Sales(4, 4)...)
	g.Drain("fact_sales")
	g.Clean(3, 4)

	g = s.Start(rig.SalesColumns + rig.SalesFact)
	g.Clean()
	g.Verify()
	s.Expect("SELECT txn FROM {fact_copy}", "2", "3")
	s.Expect("SELECT txn FROM {fact_sales}", rig.Numbers(1, 4)...)
}

func noDeliverers(s *rig.Site) {
	g := s.Start(rig.SalesColumns)
	g.Load(rig.Sales(1, 3)...)
	g.Clean(1)
	g = s.Start(rig.SalesColumns + "  tip: int\n")
	g.Clean(1)
	s.Start(rig.SalesColumns + "  tip: int\n" + rig.SalesFact + rig.SalesHours).ExpectSales(3)
}

func lastPassEnds(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	g.Load(rig.Sales(1, 2)...)
	d := g.Deliverer(g.Feed.Deliverers[0].Name)
	d.LastBucket = g.Load(rig.Sales(3, 4)...).ID
	g.Load(rig.Sales(5, 6)...)
	var found []bool
	for range 3 {
		_, ok, err := d.DeliverNext(s.Ctx)
		s.Must(err)
		found = append(found, ok)
	}
	s.Equal("found", found, []bool{true, true, false})
}
