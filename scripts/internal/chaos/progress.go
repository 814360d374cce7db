package main

import (
	"context"
	"fmt"
	"time"
)

// number runs a query that returns one number.
func (s *site) number(ctx context.Context, query string, values ...any) (n int, err error) {
	err = s.db.QueryRowContext(ctx, query, values...).Scan(&n)
	return n, err
}

func (s *site) published() (sum int) {
	for _, f := range s.feeds {
		sum += int(f.published.Load())
	}
	return sum
}

// share returns how many of the messages a feed gets. Main feeds divide them evenly, and side feeds get extra ones.
func (s *site) share(f *feed, messages int) int {
	if f.isSide() {
		return messages / mainPerSide
	}
	return (messages + len(s.streams) - 1) / len(s.streams)
}

// loaded counts the messages in the ledgers of some feeds.
func (s *site) loaded(ctx context.Context, feeds ...*feed) (sum int, err error) {
	for _, f := range feeds {
		n, err := s.number(ctx, "SELECT message_count FROM ctrl_feed WHERE feed = $1", f.name)
		if err != nil {
			return 0, err
		}
		sum += n
	}
	return sum, nil
}

func (s *site) checkLoaded(ctx context.Context, want int, feeds ...*feed) error {
	n, err := s.loaded(ctx, feeds...)
	if err == nil && n < want {
		return fmt.Errorf("the ledger has %d of %d messages", n, want)
	}
	return err
}

// backlog is the work that gateways have left.
type backlog struct{ waiting, unacknowledged, captured, staged, chores int }

func (s *site) backlog(ctx context.Context) (b backlog, err error) {
	for _, f := range s.streamed() {
		consumer, err := s.js.Consumer(ctx, f.stream(), f.consumer())
		if err != nil {
			return b, fmt.Errorf("consumer %s: %w", f.consumer(), err)
		}
		b.waiting += int(consumer.CachedInfo().NumPending)
		b.unacknowledged += consumer.CachedInfo().NumAckPending
	}
	// Count the stages in the order that messages pass them, so that a message which moves on meanwhile is not missed.
	if s.hasSideFeeds {
		if err := s.application.db.QueryRowContext(ctx, "SELECT count(*) FROM bg_changes_"+captured).Scan(&b.captured); err != nil {
			return b, err
		}
	}
	b.staged, err = s.number(ctx, "SELECT count(*) FROM ctrl_bucket WHERE status NOT IN ('loading', 'deleted', 'retracted')")
	if err == nil && s.hasSideFeeds {
		b.chores, err = s.fanoutChores(ctx)
	}
	return b, err
}

// drain waits for the gateways to finish their backlog. None is restarted, so each must recover from the faults by
// itself.
func (s *site) drain(ctx context.Context) error {
	var last backlog
	for movedAt := time.Now(); ctx.Err() == nil; sleep(ctx, 10*pollInterval) {
		now, err := s.backlog(ctx)
		switch {
		case err == nil && now == backlog{}:
			return nil
		case err == nil && now != last:
			last, movedAt = now, time.Now()
		case time.Since(movedAt) < recoveryTime:
		case err != nil:
			return fmt.Errorf("drain: %w", err)
		default:
			return fmt.Errorf("the gateways are stuck, with the backlog %+v", now)
		}
	}
	return context.Cause(ctx)
}
