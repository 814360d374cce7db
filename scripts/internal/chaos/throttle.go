package main

import (
	"context"
	"errors"
	"time"
)

// Faults and the trickle of messages stop once so many buckets are undelivered, until only so many are. Otherwise a
// small machine falls behind for good, and each replay waits minutes for the backlog.
const (
	stopAboveBuckets   = 80
	resumeBelowBuckets = 20
)

// throttle keeps the backlog of deliveries small, until done is closed.
func (c *campaign) throttle(ctx context.Context, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		undelivered, err := c.number(ctx, "SELECT count(*) FROM ctrl_bucket WHERE status IN ('loaded', 'delivering')")
		if err != nil || resumeBelowBuckets <= undelivered && undelivered <= stopAboveBuckets {
			continue // a fault is in the way, or nothing changes
		}
		for _, f := range c.feeds {
			f.throttled.Store(undelivered > stopAboveBuckets)
		}
	}
}

// awaitDeliveries returns once the producers are not throttled. If they stay so, the audit judges.
func (c *campaign) awaitDeliveries(ctx context.Context) {
	_ = until(ctx, recoveryTime, func() error {
		if c.feeds[0].throttled.Load() {
			return errors.New("deliveries are behind")
		}
		return nil
	})
}
