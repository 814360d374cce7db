// Package notify sends a feed's notifications to the log, a webhook and NATS.
package notify

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/sink"
)

const (
	// pollInterval is the longest that a channel goes without a look, should News stay silent.
	pollInterval = 5 * time.Second

	firstRetryDelay = 250 * time.Millisecond
	maxRetryDelay   = 30 * time.Second
	// drainAttempts is how often a drain tries a failing channel before it leaves the rest to the next gateway.
	drainAttempts      = 3
	failureLogInterval = time.Minute
)

// Sender hands one notification to its receiver.
type Sender func(ctx context.Context, n sink.Notification) error

// Notifier notifies for one feed. A receiver that is away holds up only its own channel, and is no problem of the gateway's health.
type Notifier struct {
	Feed     *sink.Feed
	Channels map[string]Sender
	// News rings when an alert may have changed.
	News    *loop.Bell
	Retrier func(name string) *loop.Retrier
	Log     *zap.Logger
}

// Run works until ctx ends, or until done is closed and all that led up to it has been notified.
func (n *Notifier) Run(ctx context.Context, done <-chan struct{}) error {
	group, ctx := errgroup.WithContext(ctx)
	for name, send := range n.Channels {
		group.Go(func() error { return n.serve(ctx, name, send, done) })
	}
	return group.Wait()
}

func (n *Notifier) serve(ctx context.Context, name string, send Sender, done <-chan struct{}) error {
	retrier, log := n.Retrier("notifications to "+name), n.Log.With(zap.String("channel", name))
	failureLog := rate.Sometimes{Interval: failureLogInterval}
	delay := backoff.NewExponentialBackOff()
	delay.InitialInterval, delay.MaxInterval, delay.Multiplier = firstRetryDelay, maxRetryDelay, 2
	attemptsLeft := drainAttempts
	return retrier.Run(ctx, func(ctx context.Context) error {
		channel, err := n.Feed.OpenChannel(ctx, name)
		for err == nil && ctx.Err() == nil {
			rung, last := n.News.Next(), loop.Closed(done)
			var sending sink.Sending
			var found bool
			if sending, found, err = channel.SendNext(ctx, send); err != nil || ctx.Err() != nil {
				break
			}
			switch retrier.Working(); {
			case !found && last:
				return nil
			case !found:
				loop.Rest(ctx, pollInterval, rung, done)
			case sending.Dropped:
				log.Error("a notification is dropped", zap.String("id", sending.ID), zap.Error(sending.Failure))
			case sending.Failure == nil:
				delay.Reset()
			case !last:
				failureLog.Do(func() {
					log.Warn("a notification was not sent, and is retried", zap.Int64("attempt", sending.Attempt), zap.Error(sending.Failure))
				})
				loop.Rest(ctx, delay.NextBackOff(), nil, done)
			case attemptsLeft > 1:
				attemptsLeft--
				loop.Sleep(ctx, firstRetryDelay)
			default:
				log.Warn("notifications are left for the next gateway to send", zap.Error(sending.Failure))
				return nil
			}
		}
		return err
	})
}
