package loading

import (
	"bytes"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/load/reject"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/status/search"
	"github.com/bucketgate/bucketgate/sink/status/usage"
)

// LogTests are the cases for the bucket log.
var LogTests = rig.Tests{
	"buckets are picked by feed, status and time": func(s *rig.Site) {
		g := s.Start(rig.SalesFeed)
		first := g.Load(rig.Sales(1, 2)...).ID
		g.Finish()
		second, third := g.Load(rig.Sales(3, 4)...).ID, g.Reserve(rig.Sales(5, 6)...).ID
		log, err := bucketlog.Newest(s.Ctx, g.Store, "sales", 5)
		s.Must(err)
		s.Equal("the newest", bucketIDs(log), []int64{first, second, third})
		between := log[1].EndedAt
		expectBuckets(g, search.Filter{Feed: "other"})
		expectBuckets(g, search.Filter{Statuses: []bucketlog.Status{bucketlog.Deleted, bucketlog.Loading}}, first, third)
		expectBuckets(g, search.Filter{Since: between}, second)
		expectBuckets(g, search.Filter{Until: between}, first)
		expectBuckets(g, search.Filter{Feed: "sales", Limit: 2}, second, third)
		fills, err := bucketlog.Fills(s.Ctx, g.Store, "sales", between)
		s.Must(err)
		s.Equal("fills", []any{len(fills), fills[0].Rows, fills[0].To}, []any{1, int64(2), between})
	},

	"a message is found in the bucket that took it": func(s *rig.Site) {
		a, b := s.Start(rig.SalesFeed), s.Start(rig.SalesFeed)
		all := rig.Sales(1, 6)
		unnumbered := rig.Message{Receipt: bucketer.Receipt{Digest: bucketer.Digest{1}}, Reject: bucketer.Reject{Origin: "PAY message 0a", Reason: "bad"}}
		late := b.Reserve(all[1], all[2], all[3], unnumbered) // 3 is committed by the other first
		odd := a.Load(all[0], all[2], all[4]).ID
		even := b.Commit(late).ID
		for message, want := range map[string][]int64{
			"1": {odd}, "2": {even}, "3": {odd}, rig.Stream + "#4": {even}, rig.Stream + " #5": {odd}, "6": nil, "other#1": nil, "PAY message 0a": {even},
		} {
			expectBuckets(a, search.Filter{Feed: "sales", Message: message}, want...)
		}
		a.Finish()
		s.Eventually("the spans to be pruned with the log", func() bool {
			s.Must(clean.Prune(s.Ctx, a.Feed, clean.Retention{}))
			return len(s.Query("SELECT bucket_id FROM ctrl_bucket_span")) == 0
		})
	},

	"the newest rejects are cut by the database": func(s *rig.Site) {
		g := s.Start(rig.SalesFeed)
		long, empty := rig.RefusedMessage(2), rig.RefusedMessage(3)
		long.Reject.Payload, empty.Reject.Payload = bytes.Repeat([]byte{0xff, 0}, 500), nil
		g.Load(rig.RefusedMessage(1), long, empty, rig.RefusedMessage(4))
		rejects, err := reject.Newest(s.Ctx, g.Store, "sales", 3, 10)
		s.Must(err)
		var got []any
		for _, r := range rejects {
			got = append(got, string(r.Payload), r.Size)
		}
		s.Equal("payloads and sizes", got, []any{"payload 4", int64(9), "", int64(0), string(long.Reject.Payload[:10]), int64(1000)})
	},

	"replayed rejects stay counted": func(s *rig.Site) {
		g := s.Start(rig.SalesFeed)
		g.Load(rig.RefusedMessage(1), rig.RefusedMessage(2))
		g.Load(rig.Fixed(rig.StoredRejects(g)[0], 1))
		status := g.Status()
		s.Equal("rejected and replayed", []int64{status.Ledger.Rejected, status.Withdrawn.Rejected}, []int64{1, 1})
	},

	"usage sums up the buckets since a time": func(s *rig.Site) {
		g := s.Start(rig.SalesFeed)
		used := func(since time.Time) usage.Usage {
			u, err := usage.Read(s.Ctx, g.Store, "sales", since)
			s.Must(err)
			return u
		}
		longAgo := g.Store.Now().Add(-time.Hour)
		s.Equal("without buckets", used(longAgo), usage.Usage{})
		g.Load(rig.Sales(1, 30)...)
		g.Finish()
		between := g.Store.Now()
		g.Load(rig.Sales(31, 40)...)

		all, late := used(longAgo), used(between)
		s.Equal("rows", []int64{all.Rows, late.Rows, all.Undelivered}, []int64{40, 10, 10})
		s.Equal("it starts with the log", []bool{all.From.After(longAgo), late.From.Equal(between)}, []bool{true, true})
		s.Equal("a quarter is still staged", all.KeptBytes*4, all.StagingBytes)
		s.Equal("deliverers with a speed", []int{len(all.Deliveries), len(late.Deliveries)}, []int{len(g.Feed.Deliverers), 0})
		if all.Loading <= late.Loading || late.Loading <= 0 || all.WarehouseBytes <= late.WarehouseBytes || late.WarehouseBytes <= 0 {
			s.Errorf("four times the rows give %+v, against %+v", all, late)
		}
	},
}

func expectBuckets(g *rig.Gateway, filter search.Filter, want ...int64) {
	g.Helper()
	buckets, err := search.Buckets(g.Ctx, g.Store, filter)
	g.Must(err)
	g.Equal(fmt.Sprintf("buckets of %+v", filter), bucketIDs(buckets), want)
}

func bucketIDs(buckets []bucketlog.Bucket) (ids []int64) {
	for _, b := range buckets {
		ids = append(ids, b.ID)
	}
	return ids
}
