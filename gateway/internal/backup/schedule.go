package backup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

const (
	// lookInterval is how soon a failed backup is tried again, and a lost file noticed, however far off the next turn is.
	lookInterval = time.Minute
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
	return retrier.Run(ctx, func(ctx context.Context) error {
		if !IsScheduled(fact) { // an earlier version's schedule may have left its alert
			defer retrier.Working()
			return s.report(ctx, fact.Name, nil)
		}
		for {
			next, failure := s.pass(ctx, fact)
			if ctx.Err() != nil || errors.Is(failure, sink.ErrFeedChanged) {
				return failure
			}
			if !errors.Is(failure, errNoNews) {
				if err := s.report(ctx, fact.Name, failure); err != nil {
					return err
				}
			}
			retrier.Working()
			wait := min(max(next.Sub(s.Store.Now()), minWait), lookInterval)
			if once || !loop.Sleep(ctx, wait) {
				return nil
			}
		}
	})
}

// errNoNews leaves the alert as it is, since another gateway may have fired it meanwhile.
var errNoNews = errors.New("the pass says nothing of the scheduled backups")

// pass takes the turn if it is due, and otherwise only mends files. It returns when the next turn is.
func (s *Scheduler) pass(ctx context.Context, fact schema.Deliverer) (next time.Time, err error) {
	next = fact.Fact.Backup.Next(s.Store.Now())
	if err := s.Folder.claim(ctx, s.Feed); errors.Is(err, ErrElsewhere) {
		return next, s.unlessBackedUp(ctx, fact, err)
	} else if err != nil {
		return next, err
	}
	// Any gateway tries a failed turn again.
	alerts, err := s.Store.Alerts(ctx, s.Feed.Name)
	if err != nil {
		return next, err
	}
	failing := slices.ContainsFunc(alerts, func(a sink.Alert) bool { return a.Name == sink.BackupAlert && a.Subject == fact.Name })
	taken, due, err := s.Feed.TakeTurn(ctx, "backup "+fact.Name, fact.Fact.Backup)
	if err != nil {
		return next, err
	}
	scope := Mend
	if taken || failing {
		scope = Changed
	}
	results, err := s.Folder.Update(ctx, s.Feed, fact, scope)
	for _, r := range results {
		if r.Outcome == Written {
			s.Log.Info("partition backed up", zap.String("partition", r.Partition), zap.Int64("rows", r.Rows), zap.String("file", r.File))
		}
	}
	if scope == Mend {
		err = cmp.Or(err, errNoNews)
	}
	return due, err
}

// unlessBackedUp makes it a failure to lack the gateways' folder only while a partition waits for its backup.
func (s *Scheduler) unlessBackedUp(ctx context.Context, fact schema.Deliverer, elsewhere error) error {
	partitions, err := s.Feed.CompletePartitions(ctx, fact.Name)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(partitions, func(p sink.Partition) bool { return p.Status == sink.PartitionPresent && !p.IsBackedUp() }) {
		return elsewhere
	}
	return errNoNews
}

func (s *Scheduler) report(ctx context.Context, fact string, failure error) error {
	condition := sink.Condition{Alert: sink.BackupAlert, Subject: fact, Firing: failure != nil}
	if failure != nil {
		condition.Message = failure.Error()
		s.Log.Error("backup failed, and will be tried again; keep drops nothing that it lacks", zap.String("fact", fact), zap.Error(failure))
	}
	return s.Store.SetAlert(ctx, s.Feed.Name, condition)
}
