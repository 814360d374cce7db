package service

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/notify"
	"github.com/bucketgate/bucketgate/gateway/internal/tasks"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// retireTimeout bounds how long a removed feed's last notifications hold up a reload.
const retireTimeout = 10 * time.Second

// raiseEvents runs the feed's jobs and metrics, in a gateway that delivers.
// It ends a drain with a look for alerts, since that may be over before its monitor looks again.
func (f *feedRunner) raiseEvents(ctx context.Context, upstream <-chan struct{}) error {
	if f.Settings.Roles.Has(config.Deliverer) {
		runner := tasks.Runner{Store: f.Store, Feed: f.stored, Work: &f.work, News: &f.news, Retrier: f.health.retrier, Log: f.log}
		if err := runner.Run(ctx, upstream); err != nil {
			return err
		}
	}
	select {
	case <-upstream:
	case <-ctx.Done():
		return nil
	}
	retrier := f.health.retrier("alerts")
	defer retrier.Working()
	return retrier.Run(ctx, func(ctx context.Context) error {
		_, err := f.watch(ctx)
		return err
	})
}

// watch reads the feed's status, and raises the alerts on it.
func (f *feedRunner) watch(ctx context.Context) (sink.FeedStatus, error) {
	defer f.news.Ring()
	return f.stored.Watch(ctx, f.stagingCap())
}

// stagingCap is zero in a gateway that does not load.
func (f *feedRunner) stagingCap() int64 {
	if !f.Settings.Roles.Has(config.Loader) {
		return 0
	}
	return int64(f.Settings.Brake.Staging)
}

func (f *feedRunner) notify(ctx context.Context, raised <-chan struct{}) error {
	n := notify.Notifier{Feed: f.stored, Channels: f.channels(), News: &f.news, Retrier: f.health.retrier, Log: f.log}
	return n.Run(ctx, raised)
}

// retire resolves the alerts of a feed that was removed from its last gateway, and sends the notifications.
func (f *feedRunner) retire(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, retireTimeout)
	defer cancel()
	raised := make(chan struct{})
	close(raised)
	err := f.stored.RetireIfIdle(ctx)
	if err == nil {
		err = f.notify(ctx, raised)
	}
	if err != nil {
		f.log.Warn("could not resolve the alerts of the removed feed", zap.Error(err))
	}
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
