package natsjs

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/base/loop"
)

// reclaim makes the server redeliver unacknowledged messages at once, ahead of new ones, if no gateway seems to be
// working on them. If a gateway was merely busy, nothing goes wrong: receipts catch the repeats.
//
// A replicated consumer is left to wait for AckWait. Resetting one races with deliveries in progress, and can make it
// treat unacknowledged messages as done.
func (c *client) reclaim(ctx context.Context, first *jetstream.ConsumerInfo) error {
	const checks, between = 5, 30 * time.Millisecond // A live gateway may be between two pulls, so check several times.
	if first.NumAckPending == 0 || replicated(first) || !isAtLeast(c.conn.ConnectedServerVersion(), 2, 14) {
		return nil
	}
	for range checks {
		if !loop.Sleep(ctx, between) {
			return ctx.Err()
		}
		now, err := c.consumerInfo(ctx)
		if err != nil {
			return err
		}
		if now.NumWaiting > 0 || now.NumAckPending != first.NumAckPending || now.Delivered.Consumer != first.Delivered.Consumer {
			return nil
		}
	}
	count := zap.Int("messages", first.NumAckPending)
	if _, err := c.js.ResetConsumer(ctx, c.stream, c.consumer); err != nil {
		c.log.Warn("unacknowledged messages will come back only after the consumer's AckWait", count, zap.Error(err))
		return ctx.Err()
	}
	c.log.Info("took back unacknowledged messages", count)
	return nil
}

func replicated(consumer *jetstream.ConsumerInfo) bool {
	return consumer.Cluster != nil && len(consumer.Cluster.Replicas) > 0
}
