package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

const (
	steadyRate = 20_000 // messages a second
	steadyGap  = time.Second / steadyRate
)

// latency times each message from its scheduled publication until another connection can see it in the fact. Using the
// scheduled time keeps a stalled publisher from improving the result.
func latency(ctx context.Context, r *rig) (sample, error) {
	g, err := r.newGateway(ctx, "BUCKET_MAX_AGE=1s")
	if err != nil {
		return sample{}, err
	}
	messages := int(r.soak / steadyGap)
	var start time.Time
	seen := map[int64]time.Time{}
	s, err := r.measure(ctx, g.Command(ctx, "run"), func(process *servers.Process) error {
		if err := process.Await(ctx, func() error { return r.acknowledged(ctx, r.workload.consumer()) }); err != nil {
			return err
		}
		start = time.Now()
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return r.publishSpaced(ctx, start, steadyGap, messages) })
		group.Go(func() error { return process.Await(ctx, func() error { return r.noteFacts(ctx, seen, messages) }) })
		return group.Wait()
	})
	if err != nil {
		return s, err
	}
	type fact struct{ id, bucket int64 }
	facts, err := queryAll(ctx, r.db, "SELECT txn_id, bucket_id FROM fact_sales", func(f *fact) []any { return []any{&f.id, &f.bucket} })
	if err := errors.Join(err, salesIn("fact_sales").check(ctx, r.db, r.published)); err != nil {
		return s, err
	}
	waits := make([]float64, len(facts))
	for i, f := range facts {
		waits[i] = seen[f.bucket].Sub(start.Add(time.Duration(f.id-1) * steadyGap)).Seconds()
	}
	delete(s.Figures, rate)
	s.Figures[latencyP50], s.Figures[latencyP99] = median(waits), quantile(waits, 0.99)
	return s, nil
}

// noteFacts records when each bucket is first seen in the fact, and returns nil once all messages are there. It queries
// ctrl_bucket_deliverer, which commits with the rows and is far cheaper to read.
func (r *rig) noteFacts(ctx context.Context, seen map[int64]time.Time, messages int) error {
	type bucket struct {
		id       int64
		messages int
	}
	buckets, err := queryAll(ctx, r.db, `
		SELECT b.bucket_id, b.message_count FROM ctrl_bucket b
		JOIN ctrl_bucket_deliverer done USING (bucket_id) JOIN ctrl_deliverer d USING (deliverer_id)
		WHERE d.name = 'fact_sales' AND done.ended_at IS NOT NULL`,
		func(b *bucket) []any { return []any{&b.id, &b.messages} })
	if err != nil {
		return err
	}
	for _, b := range buckets {
		if _, ok := seen[b.id]; !ok {
			seen[b.id] = time.Now()
		}
		messages -= b.messages
	}
	if messages > 0 {
		return fmt.Errorf("%d messages are not among the facts", messages)
	}
	return nil
}
