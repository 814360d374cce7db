// Package deliverer runs a feed's deliverers: each takes staged buckets, oldest first, into its target.
package deliverer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/bucketgate/bucketgate/gateway/internal/archive"
	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/sink"
)

const (
	// pollInterval is how soon a bucket that another process has loaded is noticed.
	pollInterval = 250 * time.Millisecond
	// idlePollInterval takes its place once a deliverer has found nothing for idleAfter, which outlasts the wait for a retry.
	idlePollInterval = time.Second
	idleAfter        = 30 * time.Second
	// drainRetries is how many more times a drain tries failed deliveries before it gives up on them.
	drainRetries = 2
	// failureLogInterval is how often a deliverer logs buckets that keep failing.
	failureLogInterval = 30 * time.Second
)

// ErrUndelivered ends a drain that leaves buckets whose delivery fails.
var ErrUndelivered = errors.New("buckets stay staged until the cause is mended")

// Deliverers runs every deliverer of a feed.
type Deliverers struct {
	Store *sink.Store
	Feed  *sink.Feed
	// Queues reaches those that deliverers publish to.
	Queues *queues.Queues
	// Archive, if there is one, remembers what was published.
	Archive *archive.Archive
	// Slots caps the deliveries of the whole process, but for those that lead out of the database.
	Slots *semaphore.Weighted
	// Work rings when a bucket is loaded or delivered in this process.
	Work    *loop.Bell
	Retrier func(name string) *loop.Retrier
	Log     *zap.Logger
}

// Run delivers until ctx ends, or until loaded is closed and nothing is left. Only a drain has loaded.
func (ds *Deliverers) Run(ctx context.Context, loaded <-chan struct{}) error {
	for _, d := range ds.Feed.Deliverers() {
		d.Outlet, d.Paced = OutletOf(d.Deliverer, ds.Queues), loaded == nil
		if d.Publish != nil && ds.Archive != nil {
			d.Outlet = ds.Archive.PublishOnce(ds.Store, d.Name, d.Outlet)
		}
	}
	return ds.besideStages(ctx, loaded != nil, func(ctx context.Context) error { return ds.deliverAll(ctx, loaded) })
}

func (ds *Deliverers) deliverAll(ctx context.Context, loaded <-chan struct{}) error {
	var stuckAt []int64
	for retries := 0; ; retries++ {
		if err := ds.runAll(ctx, loaded); err != nil || ctx.Err() != nil {
			return err
		}
		var failures []error
		var buckets []int64
		retrier := ds.Retrier("deliverers")
		err := retrier.Run(ctx, func(ctx context.Context) (err error) {
			if failures, buckets, err = ds.failures(ctx); err == nil && len(failures) > 0 {
				err = ds.Feed.RetryFailed(ctx)
			}
			return err
		})
		retrier.Working()
		if err != nil || len(failures) == 0 {
			return err
		}
		if !slices.Equal(buckets, stuckAt) { // a bucket that waited behind a failing one gets its own tries
			stuckAt, retries = buckets, 0
		}
		if retries == drainRetries {
			return errors.Join(append(failures, ErrUndelivered)...)
		}
	}
}

// failures describes the oldest bucket that each deliverer fails on.
func (ds *Deliverers) failures(ctx context.Context) (failures []error, buckets []int64, err error) {
	status, err := ds.Store.Status(ctx, ds.Feed.Name)
	for _, d := range status.Deliverers {
		if d.Failed > 0 {
			failures = append(failures, fmt.Errorf("deliver bucket %d to %s: %s", d.FailedBucket, d.Name, d.LastError))
			buckets = append(buckets, d.FailedBucket)
		}
	}
	return failures, buckets, err
}

// runAll ends each deliverer once the loader and all that it follows have ended, and it finds nothing to do.
func (ds *Deliverers) runAll(ctx context.Context, loaded <-chan struct{}) error {
	all := ds.Feed.Deliverers()
	ended := make([]chan struct{}, len(all))
	for i := range ended {
		ended[i] = make(chan struct{})
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, d := range all {
		upstream := []<-chan struct{}{loaded}
		for j, other := range all {
			if d.Follows(other.Deliverer) {
				upstream = append(upstream, ended[j])
			}
		}
		group.Go(func() error {
			defer ds.Work.Ring()
			defer close(ended[i])
			return ds.runOne(ctx, d, upstream)
		})
	}
	select {
	case <-loaded:
		ds.Work.Ring()
	case <-ctx.Done():
	}
	return group.Wait()
}

func (ds *Deliverers) runOne(ctx context.Context, d *sink.Deliverer, upstream []<-chan struct{}) error {
	retrier := ds.Retrier("deliverer " + d.Name)
	log := ds.Log.With(zap.String("deliverer", d.Name))
	failureLog := rate.Sometimes{Interval: failureLogInterval}
	d.RetriesDueBy, d.LastBucket = time.Time{}, 0
	busyAt := time.Now()
	return retrier.Run(ctx, func(ctx context.Context) error {
		for {
			rung := ds.Work.Next()
			last := !slices.ContainsFunc(upstream, func(c <-chan struct{}) bool { return !loop.Closed(c) })
			if last && d.RetriesDueBy.IsZero() {
				lastBucket, err := ds.Store.LastBucketID(ctx)
				if err != nil {
					return err
				}
				d.RetriesDueBy, d.LastBucket = ds.Store.Now(), lastBucket
			}
			delivery, found, err := ds.deliverNext(ctx, d)
			if err != nil {
				return err
			}
			retrier.Working()
			wait := pollInterval
			if found {
				busyAt = time.Now()
			} else if time.Since(busyAt) > idleAfter {
				wait = idlePollInterval
			}
			switch {
			case !found && last:
				return nil
			case !found:
				loop.Rest(ctx, wait, rung, nil)
			case delivery.Failure != nil:
				failureLog.Do(func() {
					log.Error("delivery failed; the bucket stays staged and is retried",
						zap.Int64("bucket", delivery.Bucket), zap.Int64("attempt", delivery.Attempt), zap.Error(delivery.Failure))
				})
				ds.Work.Ring()
			case !delivery.Taken:
				log.Debug("bucket delivered", zap.Int64("bucket", delivery.Bucket), zap.Int64("rows", delivery.Rows), zap.Duration("took", delivery.Took))
				ds.Work.Ring()
			}
		}
	})
}

func (ds *Deliverers) deliverNext(ctx context.Context, d *sink.Deliverer) (sink.Delivery, bool, error) {
	if d.Outlet != nil { // a receiver that hangs must not keep a slot from the others
		return d.DeliverNext(ctx)
	}
	if err := ds.Slots.Acquire(ctx, 1); err != nil {
		return sink.Delivery{}, false, err
	}
	defer ds.Slots.Release(1)
	return d.DeliverNext(ctx)
}
