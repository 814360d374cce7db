// Package cleaner drops a feed's delivered partitions, and prunes its control tables.
package cleaner

import (
	"context"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/bucketgate/bucketgate/gateway/internal/format"
	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

const (
	// abandonedAge is when a bucket that is still loading, and that nobody has locked, counts as left by a crash.
	abandonedAge  = 30 * time.Second
	pruneInterval = time.Minute
	// blockedDelay is the pause between a drain's tries while a query locks staging, or a drop is under way.
	blockedDelay = 250 * time.Millisecond
)

// Cleaner cleans one feed.
type Cleaner struct {
	Feed      *sink.Feed
	Interval  time.Duration
	Retain    time.Duration // a delivered bucket
	LogRetain time.Duration // a deleted bucket's row

	Retrier *loop.Retrier
	Log     *zap.Logger

	prunedAt time.Time
}

// Run cleans until ctx ends, or until delivered is closed and nothing is left.
func (c *Cleaner) Run(ctx context.Context, delivered <-chan struct{}) error {
	blockedLog := rate.Sometimes{Interval: time.Minute}
	return c.Retrier.Run(ctx, func(ctx context.Context) error {
		for {
			last := loop.Closed(delivered)
			done, err := c.runOnce(ctx, last)
			if err != nil {
				return err
			}
			c.Retrier.Working()
			if done.Blocked {
				blockedLog.Do(func() { c.Log.Warn("a query locks the staging table; delivered buckets are dropped once it ends") })
			}
			switch {
			case done.More && len(done.Dropped) > 0:
			case last && !done.More && !done.Blocked:
				return nil
			case last:
				loop.Sleep(ctx, blockedDelay)
			default:
				loop.Rest(ctx, c.Interval, nil, delivered)
			}
		}
	})
}

// runOnce is one pass. The last one of a drain waits for no timer.
func (c *Cleaner) runOnce(ctx context.Context, last bool) (sink.Cleaning, error) {
	abandoned := abandonedAge
	if last {
		abandoned = 0
	}
	if err := c.Feed.Sweep(ctx, abandoned); err != nil {
		return sink.Cleaning{}, err
	}
	done, err := c.Feed.Clean(ctx, c.Retain)
	if len(done.Dropped) > 0 {
		c.Log.Info("buckets dropped", zap.Int("buckets", len(done.Dropped)), zap.Int64("last", done.Dropped[len(done.Dropped)-1]))
	}
	for _, reason := range done.Kept {
		c.Log.Error("a delivered bucket is kept", zap.String("reason", reason))
	}
	if err != nil || !last && time.Since(c.prunedAt) < pruneInterval {
		return done, err
	}
	c.prunedAt = time.Now()
	return done, c.Feed.Prune(ctx, sink.Retention{Log: c.LogRetain, Digests: sink.DigestRetention, ReadRejects: rejectReader})
}

// rejectReader is a sink.RejectReader.
func rejectReader(layout *schema.Feed) func(sink.Reject) schema.Row {
	decoder := format.New(layout)
	return func(r sink.Reject) schema.Row {
		m, err := source.FromEnvelope(r.Payload, r.Envelope)
		if err != nil {
			return nil
		}
		decoded, err := decoder.Decode(m)
		if err != nil {
			return nil
		}
		return decoded.Rows[0]
	}
}
