package sinktest

import (
	"cmp"
	"time"

	"github.com/bucketgate/bucketgate/sink/deliver"
)

var deliveryTests = tests{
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

const (
	salesCopy = "  fact_copy: {kind: fact, columns: [txn]}\n"
	salesDays = "  sales_days: {kind: aggregate, priority: 3, every: day, measures: {sales: count}}\n"
)

// drainer returns a step for together, which ends when the deliverer has every bucket.
func (g *gateway) drainer(name string) func() error {
	d := g.deliverer(name)
	return func() error {
		for {
			delivery, found, err := d.DeliverNext(g.ctx)
			if err != nil || delivery.Failure != nil || !found {
				return cmp.Or(err, delivery.Failure)
			}
		}
	}
}

func (g *gateway) deliverNext(name string) deliver.Delivery {
	g.Helper()
	delivery, _, err := g.deliverer(name).DeliverNext(g.ctx)
	g.must(err)
	return delivery
}

func priorities(s *site) {
	g := s.start(salesFeed + salesCopy)
	early := g.reserve(sales(1, 1)...)
	g.load(sales(2, 2)...)
	g.load(sales(3, 3)...)
	g.commit(early)
	s.equal("before priority 1", g.drain("till_hours"), []int64{})
	s.equal("priority 1", g.drain("fact_copy"), []int64{1, 2, 3})
	s.equal("before all of priority 1", g.drain("till_hours"), []int64{})
	g.deliverNext("fact_sales")
	s.equal("behind priority 1", g.drain("till_hours"), []int64{1})
	s.equal("waiting", g.status().Deliverers[0].Waiting, int64(2))
	g.clean(2, 3)
	g.expectSales(3)
}

func racingDeliverers(s *site) {
	a, b := s.start(salesFeed), s.start(salesFeed)
	for first := 1; first <= 100; first += 10 {
		a.load(sales(first, first+9)...)
	}
	s.together(a.drainer("fact_sales"), b.drainer("fact_sales"))
	s.together(a.drainer("till_hours"), b.drainer("till_hours"))
	s.expect("SELECT status, attempts, COUNT(*) FROM ctrl_bucket_deliverer GROUP BY status, attempts", "done|1|20")
	a.expectSales(100)
}

func failingDelivery(s *site) {
	g := s.start(salesFeed + salesDays)
	s.exec("CREATE UNIQUE INDEX obstacle ON {fact_sales} (qty)")
	g.send(sale("1|A", "1"), sale("2|A", "1"))
	g.send(sale("3|B", "2"))
	failed := g.deliverNext("fact_sales")
	if failed.Bucket != 1 || failed.Failure == nil || failed.Attempt != 1 {
		s.Fatalf("the first delivery was %+v, want bucket 1 to fail", failed)
	}
	s.exec("UPDATE ctrl_bucket_deliverer SET retry_at = ? WHERE status = 'failed'", s.instant(time.Now().Add(time.Hour)))
	for _, name := range []string{"fact_sales", "till_hours", "sales_days"} {
		s.equal("buckets for "+name, g.drain(name), []int64{2})
	}
	g.clean(1)
	g.verify()
	s.expect("SELECT till FROM {dim_till}", null, "B")
	status := g.status().Deliverers[0]
	s.equal("status", []any{status.Failed, status.FailedBucket, status.LastError != ""}, []any{int64(1), int64(1), true})

	s.must(deliver.RetryFailed(s.ctx, g.feed))
	s.equal("attempt", g.deliverNext("fact_sales").Attempt, int64(2))
	s.exec("DROP INDEX {obstacle}")
	s.eventually("the retry", func() bool { return len(g.drain("fact_sales")) > 0 })
	g.finish()
	s.expect("SELECT txn FROM {fact_sales}", "1", "2", "3")
	s.expect("SELECT sales FROM {sales_days}", "3")
}

func retriesTakeTurns(s *site) {
	g := s.start(salesFeed)
	s.exec("CREATE UNIQUE INDEX obstacle ON {fact_sales} (qty)")
	g.send(sale("1|A", "1"), sale("2|A", "1"))
	g.send(sale("3|A", "1"), sale("4|A", "1"))
	g.deliverer("fact_sales").RetriesDueBy = g.store.Now()
	s.equal("first tries", []int64{g.deliverNext("fact_sales").Bucket, g.deliverNext("fact_sales").Bucket}, []int64{1, 2})

	due := "UPDATE ctrl_bucket_deliverer SET retry_at = ? WHERE status = 'failed' AND bucket_id = ?"
	now := g.store.Now()
	s.exec(due, s.instant(now), 1)
	s.exec(due, s.instant(now.Add(-time.Microsecond)), 2)
	s.equal("retries due before the pass", len(g.drain("fact_sales")), 0)
	g.deliverer("fact_sales").RetriesDueBy = now
	s.equal("the retry that has waited longest", g.deliverNext("fact_sales").Bucket, int64(2))
}

func addedAndRemoved(s *site) {
	g := s.start(salesFeed)
	g.load(sales(1, 1)...)
	g.finish()
	g.load(sales(2, 2)...)
	g.deliver()
	g.load(sales(3, 3)...)

	g = s.start(salesFeed + salesCopy)
	g.clean(2, 3)
	s.equal("buckets for the new deliverer", g.drain("fact_copy"), []int64{2, 3})
	g.load(sales(4, 4)...)
	g.drain("fact_sales")
	g.clean(3, 4)

	g = s.start(salesColumns + salesFact)
	g.clean()
	g.verify()
	s.expect("SELECT txn FROM {fact_copy}", "2", "3")
	s.expect("SELECT txn FROM {fact_sales}", numbers(1, 4)...)
}

func noDeliverers(s *site) {
	g := s.start(salesColumns)
	g.load(sales(1, 3)...)
	g.clean(1)
	g = s.start(salesColumns + "  tip: int\n")
	g.clean(1)
	s.start(salesColumns + "  tip: int\n" + salesFact + salesHours).expectSales(3)
}

func lastPassEnds(s *site) {
	g := s.start(salesFeed)
	g.load(sales(1, 2)...)
	d := g.deliverer(g.feed.Deliverers[0].Name)
	d.LastBucket = g.load(sales(3, 4)...).ID
	g.load(sales(5, 6)...)
	var found []bool
	for range 3 {
		_, ok, err := d.DeliverNext(s.ctx)
		s.must(err)
		found = append(found, ok)
	}
	s.equal("found", found, []bool{true, true, false})
}
