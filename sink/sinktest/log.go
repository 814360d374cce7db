package sinktest

import (
	"bytes"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/load/reject"
	"github.com/bucketgate/bucketgate/sink/status"
	"github.com/bucketgate/bucketgate/sink/status/usage"
)

var logTests = tests{
	"buckets are picked by feed, status and time": func(s *site) {
		g := s.start(salesFeed)
		first := g.load(sales(1, 2)...).ID
		g.finish()
		second, third := g.load(sales(3, 4)...).ID, g.reserve(sales(5, 6)...).ID
		log, err := bucketlog.Newest(s.ctx, g.store, "sales", 5)
		s.must(err)
		s.equal("the newest", bucketIDs(log), []int64{first, second, third})
		between := log[1].EndedAt
		g.expectBuckets(status.BucketFilter{Feed: "other"})
		g.expectBuckets(status.BucketFilter{Statuses: []bucketlog.Status{bucketlog.Deleted, bucketlog.Loading}}, first, third)
		g.expectBuckets(status.BucketFilter{Since: between}, second)
		g.expectBuckets(status.BucketFilter{Until: between}, first)
		g.expectBuckets(status.BucketFilter{Feed: "sales", Limit: 2}, second, third)
		fills, err := bucketlog.Fills(s.ctx, g.store, "sales", between)
		s.must(err)
		s.equal("fills", []any{len(fills), fills[0].Rows, fills[0].To}, []any{1, int64(2), between})
	},

	"a message is found in the bucket that took it": func(s *site) {
		a, b := s.start(salesFeed), s.start(salesFeed)
		all := sales(1, 6)
		unnumbered := message{receipt: bucketer.Receipt{Digest: bucketer.Digest{1}}, reject: bucketer.Reject{Origin: "PAY message 0a", Reason: "bad"}}
		late := b.reserve(all[1], all[2], all[3], unnumbered) // 3 is committed by the other first
		odd := a.load(all[0], all[2], all[4]).ID
		even := b.commit(late).ID
		for message, want := range map[string][]int64{
			"1": {odd}, "2": {even}, "3": {odd}, stream + "#4": {even}, stream + " #5": {odd}, "6": nil, "other#1": nil, "PAY message 0a": {even},
		} {
			a.expectBuckets(status.BucketFilter{Feed: "sales", Message: message}, want...)
		}
		a.finish()
		s.eventually("the spans to be pruned with the log", func() bool {
			s.must(clean.Prune(s.ctx, a.feed, clean.Retention{}))
			return len(s.query("SELECT bucket_id FROM ctrl_bucket_span")) == 0
		})
	},

	"the newest rejects are cut by the database": func(s *site) {
		g := s.start(salesFeed)
		long, empty := refused(2), refused(3)
		long.reject.Payload, empty.reject.Payload = bytes.Repeat([]byte{0xff, 0}, 500), nil
		g.load(refused(1), long, empty, refused(4))
		rejects, err := reject.Newest(s.ctx, g.store, "sales", 3, 10)
		s.must(err)
		var got []any
		for _, r := range rejects {
			got = append(got, string(r.Payload), r.Size)
		}
		s.equal("payloads and sizes", got, []any{"payload 4", int64(9), "", int64(0), string(long.reject.Payload[:10]), int64(1000)})
	},

	"replayed rejects stay counted": func(s *site) {
		g := s.start(salesFeed)
		g.load(refused(1), refused(2))
		g.load(mended(g.storedRejects()[0], 1))
		status := g.status()
		s.equal("rejected and replayed", []int64{status.Ledger.Rejected, status.Withdrawn.Rejected}, []int64{1, 1})
	},

	"usage sums up the buckets since a time": func(s *site) {
		g := s.start(salesFeed)
		used := func(since time.Time) usage.Usage {
			u, err := usage.Read(s.ctx, g.store, "sales", since)
			s.must(err)
			return u
		}
		longAgo := g.store.Now().Add(-time.Hour)
		s.equal("without buckets", used(longAgo), usage.Usage{})
		g.load(sales(1, 30)...)
		g.finish()
		between := g.store.Now()
		g.load(sales(31, 40)...)

		all, late := used(longAgo), used(between)
		s.equal("rows", []int64{all.Rows, late.Rows, all.Undelivered}, []int64{40, 10, 10})
		s.equal("it starts with the log", []bool{all.From.After(longAgo), late.From.Equal(between)}, []bool{true, true})
		s.equal("a quarter is still staged", all.KeptBytes*4, all.StagingBytes)
		s.equal("deliverers with a speed", []int{len(all.Deliveries), len(late.Deliveries)}, []int{len(g.feed.Deliverers), 0})
		if all.Loading <= late.Loading || late.Loading <= 0 || all.WarehouseBytes <= late.WarehouseBytes || late.WarehouseBytes <= 0 {
			s.Errorf("four times the rows give %+v, against %+v", all, late)
		}
	},
}

func (g *gateway) expectBuckets(filter status.BucketFilter, want ...int64) {
	g.Helper()
	buckets, err := status.FindBuckets(g.ctx, g.store, filter)
	g.must(err)
	g.equal(fmt.Sprintf("buckets of %+v", filter), bucketIDs(buckets), want)
}

func bucketIDs(buckets []bucketlog.Bucket) (ids []int64) {
	for _, b := range buckets {
		ids = append(ids, b.ID)
	}
	return ids
}
