// Package tasks runs a feed's jobs and metrics, each when its turn comes.
package tasks

import (
	"context"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/sink"
)

const (
	// pollInterval is how soon the work of another process is noticed.
	pollInterval = 500 * time.Millisecond
	// lastPassesMax ends a drain although alerts and their jobs set each other off, or other gateways keep delivering.
	lastPassesMax = 10
	// failureLogInterval is how often a task that keeps failing is logged.
	failureLogInterval = 30 * time.Second
)

// Runner runs every job and metric of a feed.
type Runner struct {
	Store *sink.Store
	Feed  *sink.Feed
	// Work rings when a bucket is delivered or a task has run in this process, and News when an alert may have changed.
	Work, News *loop.Bell
	Retrier    func(name string) *loop.Retrier
	Log        *zap.Logger
}

type task struct {
	*sink.Task
	retrier    *loop.Retrier
	log        *zap.Logger
	failureLog rate.Sometimes
}

// Run works until ctx ends. In a drain, where delivered is not nil, turns by the clock wait for that to close, so that
// they see all that was drained. Those then due are taken once, with all that follows from them.
func (r *Runner) Run(ctx context.Context, delivered <-chan struct{}) error {
	if err := r.setUp(ctx); err != nil {
		return err
	}
	var tasks []*task
	group, following := errgroup.WithContext(ctx)
	for _, stored := range r.Feed.Tasks() {
		t := &task{
			Task: stored, retrier: r.Retrier(string(stored.Kind) + " " + stored.Name), log: r.Log.With(zap.String(string(stored.Kind), stored.Name)),
			failureLog: rate.Sometimes{Interval: failureLogInterval},
		}
		tasks = append(tasks, t)
		group.Go(func() error { return r.follow(following, t, delivered) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	select {
	case <-delivered:
		return r.finish(ctx, tasks)
	case <-ctx.Done():
		return nil
	}
}

// setUp makes the user's tables at the start, so that they can be queried before anything has run.
func (r *Runner) setUp(ctx context.Context) error {
	retrier := r.Retrier("setup")
	defer retrier.Working()
	return retrier.Run(ctx, func(ctx context.Context) error {
		failures, err := r.Feed.SetUp(ctx)
		for _, failure := range failures {
			r.Log.Error("a setup statement failed, and is tried again before each run", zap.Error(failure))
		}
		return err
	})
}

func (r *Runner) follow(ctx context.Context, t *task, delivered <-chan struct{}) error {
	for ctx.Err() == nil && !loop.Closed(delivered) {
		var timers sink.Timers
		if delivered == nil {
			timers.DueBy = r.Store.Now()
		}
		rung := r.Work.Next()
		run, err := r.runIfDue(ctx, t, timers)
		if err != nil {
			return err
		}
		if run.Ran {
			continue
		}
		wait := pollInterval
		if delivered == nil && !run.DueAt.IsZero() {
			wait = min(wait, run.DueAt.Sub(r.Store.Now()))
		}
		loop.Rest(ctx, wait, rung, delivered)
	}
	return nil
}

// finish goes through the tasks, leaders first, until none has anything left to do.
func (r *Runner) finish(ctx context.Context, tasks []*task) error {
	timers := sink.Timers{DueBy: r.Store.Now(), Retry: true}
	for pass, busy := 0, true; busy && pass < lastPassesMax; pass++ {
		busy = false
		for _, t := range tasks {
			run, err := r.runIfDue(ctx, t, timers)
			if err != nil {
				return err
			}
			busy = busy || run.Ran || run.Taken
		}
		timers.Retry = false
	}
	return nil
}

// runIfDue waits out an outage.
func (r *Runner) runIfDue(ctx context.Context, t *task, timers sink.Timers) (run sink.Run, err error) {
	err = t.retrier.Run(ctx, func(ctx context.Context) (err error) {
		if run, err = t.RunIfDue(ctx, timers); err == nil {
			t.retrier.Working()
		}
		return err
	})
	if !run.Ran {
		return run, err
	}
	if run.Failure != nil {
		t.failureLog.Do(func() { t.log.Error("the "+string(t.Kind)+" failed", zap.Error(run.Failure)) })
	} else {
		t.log.Debug("the "+string(t.Kind)+" ran", zap.Duration("took", run.Took))
	}
	r.Work.Ring()
	r.News.Ring()
	return run, nil
}
