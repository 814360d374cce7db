package service

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/gateway/internal/notify"
	"github.com/bucketgate/bucketgate/gateway/internal/tasks"
	"github.com/bucketgate/bucketgate/schema"
)

// runEvents runs the feed's jobs and metrics, in a gateway that delivers, and notifies in every gateway.
func (f *feedRunner) runEvents(ctx context.Context, upstream <-chan struct{}) error {
	var news loop.Bell
	group, ctx := errgroup.WithContext(ctx)
	done := upstream
	if f.Settings.Roles.Has(config.Deliverer) {
		ran := make(chan struct{})
		done = ran
		runner := tasks.Runner{Store: f.Store, Feed: f.stored, Work: &f.work, News: &news, Retrier: f.health.retrier, Log: f.log}
		group.Go(func() error {
			err := runner.Run(ctx, upstream)
			if err == nil {
				close(ran)
			}
			return err
		})
	}
	notifier := notify.Notifier{Feed: f.stored, Channels: f.channels(), News: &news, Retrier: f.health.retrier, Log: f.log}
	group.Go(func() error { return notifier.Run(ctx, done) })
	return group.Wait()
}

func (f *feedRunner) channels() map[string]notify.Sender {
	channels := map[string]notify.Sender{"log": notify.Log(f.log)}
	if !f.Settings.NotifyURL.IsZero() {
		channels["webhook"] = notify.Webhook(f.Settings.NotifyURL)
	}
	if to := f.stored.Notify; to != nil {
		channels["nats"] = notify.Queue(f.Queues, schema.Destination{NATS: to})
	}
	return channels
}
