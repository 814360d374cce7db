package service

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/backup"
	"github.com/bucketgate/bucketgate/gateway/internal/cleaner"
	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/deliverer"
	"github.com/bucketgate/bucketgate/gateway/internal/loader"
	"github.com/bucketgate/bucketgate/gateway/internal/upkeep"
)

// runLoops starts the loops together. In a drain, each ends after the one before it, and the monitor last.
func (f *feedRunner) runLoops(ctx context.Context) error {
	f.undelivered = nil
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
	if f.archive != nil {
		start(f.tidyArchive)
	}
	start(f.raiseEvents)
	start(f.notify)
	start((&monitor{feedRunner: f}).run)
	return group.Wait()
}

// load runs the loader. In a drain it goes on until it has read all that other feeds of this gateway send.
func (f *feedRunner) load(ctx context.Context, _ <-chan struct{}) error {
	l := loader.Loader{
		Feed: f.stored, Source: f.source, Sizes: f.sizes, Writers: f.Settings.Loaders, Drain: f.Drain,
		Throttle: loader.NewThrottle(f.file), Brake: f.Settings.Brake,
		Retrier: f.health.retrier("loader"), Loaded: &f.work, Committed: f.committed, Archive: f.archive, Log: f.log,
	}
	for {
		last := f.runningSender() == nil
		err := l.Run(ctx)
		if f.held = l.Held(); err != nil || last || f.held != "" || !f.awaitMessages(ctx) {
			return err
		}
	}
}

func (s *Service) committed(tally bucketer.Tally) {
	if tally.Messages > 0 {
		s.loaded.Store(true)
	}
	if s.Committed != nil {
		s.Committed(tally)
	}
}

func (f *feedRunner) deliver(ctx context.Context, loaded <-chan struct{}) error {
	ds := deliverer.Deliverers{Store: f.Store, Feed: f.stored, Queues: f.Queues, Archive: f.archive, Slots: f.slots, Work: &f.work, Retrier: f.health.retrier, Log: f.log}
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

func (f *feedRunner) backUp(ctx context.Context, delivered <-chan struct{}) error {
	s := backup.Scheduler{Store: f.Store, Feed: f.stored, Folder: backup.Folder(f.Settings.BackupDir), Retrier: f.health.retrier, Log: f.log}
	return s.Run(ctx, delivered)
}

func (f *feedRunner) keepUp(ctx context.Context, backedUp <-chan struct{}) error {
	k := upkeep.Keeper{Store: f.Store, Feed: f.stored, Interval: f.Settings.CleanInterval, Retrier: f.health.retrier("upkeep"), Log: f.log}
	k.Proof = backup.Folder(f.Settings.BackupDir).Proof(f.stored)
	return k.Run(ctx, backedUp)
}
