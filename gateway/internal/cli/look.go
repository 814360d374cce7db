package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/gateway/internal/report"
	"github.com/bucketgate/bucketgate/gateway/internal/service"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// answerTimeout is how long a command that only looks waits for a queue or the database.
const answerTimeout = 10 * time.Second

// look lets a command ask the database and the queues about the feeds that args name. It needs neither to be up.
func (a *app) look(ctx context.Context, args []string, ask func(context.Context, report.Reader, []report.Subject) error) error {
	store, err := a.openStore(sink.ReadOnly)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := a.upgradeToLook(ctx, store); err != nil {
		return err
	}
	q := a.openQueues(queues.Look)
	defer q.Close()
	subjects, err := a.subjects(ctx, store, q, args)
	if err != nil {
		return err
	}
	return ask(ctx, report.Reader{Settings: a.settings, Store: store, Patience: answerTimeout}, subjects)
}

// upgradeToLook leaves a database that is away, or has no tables, for the report to describe.
func (a *app) upgradeToLook(ctx context.Context, store *sink.Store) error {
	askCtx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if !errors.Is(store.Check(askCtx), sink.ErrOldFormat) {
		return nil
	}
	return a.databaseError(a.checkTables(ctx, store))
}

// subjects reads the feed files. Without any it makes do with the database's feeds, which have no source.
func (a *app) subjects(ctx context.Context, store *sink.Store, q *queues.Queues, args []string) (subjects []report.Subject, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if a.hasFeedFiles() || slices.ContainsFunc(args, isPath) {
		feeds, err := a.feeds(args)
		for _, feed := range feeds {
			src, err := q.Source(ctx, feed)
			subjects = append(subjects, service.NewSubject(feed, src, err))
		}
		return subjects, err
	}
	if err := store.Check(ctx); err != nil {
		_, noFiles := a.configuredFeeds()
		return nil, errors.Join(a.databaseError(err), noFiles)
	}
	names, err := a.feedNames(ctx, store, args)
	for _, name := range names {
		subjects = append(subjects, report.Subject{Feed: &schema.Feed{Name: name}})
	}
	return subjects, err
}
