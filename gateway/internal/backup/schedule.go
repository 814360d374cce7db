package backup

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/gateway/internal/report"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

const (
	// retryDelay is how soon a backup that failed is tried again, however far off its next turn is.
	retryDelay = time.Minute
	// minWait keeps a clock that is slightly behind the database's from asking in a loop.
	minWait = 10 * time.Millisecond
)

// Scheduler backs up the facts of a feed that have a schedule. One gateway takes each turn.
type Scheduler struct {
	Store   *sink.Store
	Feed    *sink.Feed
	Folder  Folder
	Retrier func(name string) *loop.Retrier
	Log     *zap.Logger
}

// Run works until ctx ends. In a drain it waits until delivered is closed, takes the turns that are due, and ends.
func (s *Scheduler) Run(ctx context.Context, delivered <-chan struct{}) error {
	if delivered != nil {
		select {
		case <-delivered:
		case <-ctx.Done():
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, fact := range Facts(s.Feed.Feed) {
		group.Go(func() error { return s.runFact(ctx, fact, delivered != nil) })
	}
	return group.Wait()
}

func (s *Scheduler) runFact(ctx context.Context, fact schema.Deliverer, once bool) error {
	retrier := s.Retrier("backup of " + fact.Name)
	owed := false // a turn was taken, and has not succeeded
	return retrier.Run(ctx, func(ctx context.Context) error {
		if fact.Fact.Backup.IsZero() { // an earlier version's schedule may have left its alert
			defer retrier.Working()
			return s.report(ctx, fact.Name, nil)
		}
		for {
			taken, next, err := s.Feed.TakeTurn(ctx, "backup "+fact.Name, fact.Fact.Backup)
			if err != nil {
				return err
			}
			if owed = owed || taken; owed {
				failure := s.update(ctx, fact.Name)
				if ctx.Err() != nil || errors.Is(failure, sink.ErrFeedChanged) {
					return failure
				}
				if err := s.report(ctx, fact.Name, failure); err != nil {
					return err
				}
				owed = failure != nil
			}
			retrier.Working()
			wait := max(next.Sub(s.Store.Now()), minWait)
			if owed {
				wait = min(wait, retryDelay)
			}
			if once || !loop.Sleep(ctx, wait) {
				return nil
			}
		}
	})
}

func (s *Scheduler) update(ctx context.Context, fact string) error {
	results, err := s.Folder.Update(ctx, s.Feed, fact, false)
	for _, r := range results {
		if r.Outcome == Written {
			s.Log.Info("partition backed up", zap.String("partition", r.Partition), zap.Int64("rows", r.Rows), zap.String("file", r.File))
		}
	}
	return err
}

func (s *Scheduler) report(ctx context.Context, fact string, failure error) error {
	condition := sink.Condition{Alert: report.BackupAlert, Subject: fact, Firing: failure != nil}
	if failure != nil {
		condition.Message = failure.Error()
		s.Log.Error("backup failed, and will be tried again; keep drops nothing that it lacks", zap.String("fact", fact), zap.Error(failure))
	}
	return s.Store.SetAlert(ctx, s.Feed.Name, condition)
}
