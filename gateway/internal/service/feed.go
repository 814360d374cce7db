package service

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/gateway/internal/cleaner"
	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/deliverer"
	"github.com/bucketgate/bucketgate/gateway/internal/loader"
	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// feedRunner runs the loops of one feed, always on the definition that the database holds as current.
// The file gives only what is this gateway's own: the source, the bucket limits, the rate and the shedding.
type feedRunner struct {
	*Service
	file   *schema.Feed
	source source.Source // nil without the loader role
	stored *sink.Feed
	log    *zap.Logger
	sizes  *loader.Sizes
	health *health
	work   loop.Bell
	news   loop.Bell // rings when there may be a notification to send

	stop        context.CancelFunc
	stopped     chan struct{}
	undelivered error         // why a drain left work undone
	held        sink.HoldKind // what ended its loader, if not an empty queue
}

func newFeedRunner(s *Service, file *schema.Feed, src source.Source) *feedRunner {
	log := s.Log.With(zap.String("feed", file.Name))
	return &feedRunner{Service: s, file: file, source: src, log: log, sizes: loader.NewSizes(s.Settings, file, log), health: &health{log: log}}
}

// start runs the feed in group, until ctx ends or the feed is stopped.
func (f *feedRunner) start(ctx context.Context, group *errgroup.Group) {
	ctx, f.stop = context.WithCancel(ctx)
	f.stopped = make(chan struct{})
	group.Go(func() error {
		defer close(f.stopped)
		defer f.stop()
		if err := f.run(ctx); err != nil {
			return fmt.Errorf("feed %s: %w", f.file.Name, err)
		}
		return nil
	})
}

func (f *feedRunner) run(ctx context.Context) error {
	for {
		if f.following() && !f.reloading.Load() {
			f.log.Warn("running the feed as another gateway has stored it, not as this file has it; "+
				"to make this file current, run `bucketgate schema apply`",
				zap.String("file", f.file.File), zap.Int64("version", f.stored.Version))
		}
		if err := f.runThroughHolds(ctx); !errors.Is(err, sink.ErrFeedChanged) {
			return err
		}
		f.health.forgetProblems()
		retrier := f.health.retrier("feed")
		retrier.Working()
		err := retrier.Run(ctx, func(ctx context.Context) (err error) {
			f.stored, err = f.Store.Feed(ctx, f.file.Name)
			return err
		})
		if err != nil || ctx.Err() != nil {
			return err
		}
		retrier.Working()
	}
}

func (f *feedRunner) following() bool { return f.stored.Definition() != f.file.Definition() }

// runLoops starts the loops together. In a drain, each ends after the one before it, and the monitor last.
func (f *feedRunner) runLoops(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	var ended chan struct{} // stays nil, and so never closes, unless draining
	if f.Drain {
		ended = make(chan struct{})
		close(ended)
	}
	start := func(run func(ctx context.Context, upstream <-chan struct{}) error) {
		upstream, own := ended, make(chan struct{})
		if f.Drain {
			ended = own
		}
		group.Go(func() error {
			err := run(ctx, upstream)
			if err == nil {
				close(own)
			}
			return err
		})
	}
	if f.Settings.Roles.Has(config.Loader) {
		start(f.load)
	}
	if f.Settings.Roles.Has(config.Deliverer) {
		start(f.deliver)
	}
	if f.Settings.Roles.Has(config.Cleaner) {
		start(f.clean)
		start(f.backUp)
		start(f.keepUp)
	}
	if f.archive() != nil {
		start(f.tidyArchive)
	}
	start(f.runEvents)
	start((&monitor{feedRunner: f}).run)
	return group.Wait()
}

func (f *feedRunner) load(ctx context.Context, _ <-chan struct{}) error {
	l := loader.Loader{
		Feed: f.stored, Source: f.source, Sizes: f.sizes, Writers: f.Settings.Loaders, Drain: f.Drain,
		Throttle: loader.NewThrottle(f.file), Brake: f.Settings.Brake,
		Retrier: f.health.retrier("loader"), Loaded: &f.work, Committed: f.Committed, Archive: f.archive(), Log: f.log,
	}
	err := l.Run(ctx)
	f.held = l.Held()
	return err
}

func (f *feedRunner) deliver(ctx context.Context, loaded <-chan struct{}) error {
	ds := deliverer.Deliverers{Store: f.Store, Feed: f.stored, Queues: f.Queues, Slots: f.slots, Work: &f.work, Retrier: f.health.retrier, Log: f.log}
	f.undelivered = nil
	err := ds.Run(ctx, loaded)
	if errors.Is(err, deliverer.ErrUndelivered) {
		f.undelivered, err = err, nil
	}
	return err
}

func (f *feedRunner) clean(ctx context.Context, delivered <-chan struct{}) error {
	c := cleaner.Cleaner{
		Feed: f.stored, Interval: f.Settings.CleanInterval, Retain: f.Settings.Retain, LogRetain: f.Settings.LogRetain,
		Retrier: f.health.retrier("cleaner"), Log: f.log,
	}
	return c.Run(ctx, delivered)
}
