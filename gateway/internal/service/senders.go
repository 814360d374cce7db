package service

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/gateway/internal/base/loop"
	"github.com/bucketgate/bucketgate/schema"
)

// messagesInterval is how often a drain polls an empty queue that another of its feeds may still send to.
const messagesInterval = 250 * time.Millisecond

// startSendersFirst starts the feeds of a drain, and tells each which others it must outlast, since they send to it.
// In a ring of feeds, one has to stop before its sender does. Those are returned.
func startSendersFirst(ctx context.Context, group *errgroup.Group, feeds []*feedRunner) (early []*feedRunner) {
	definitions := map[*feedRunner]*schema.Feed{} // a feed that runs may replace its own
	for _, f := range feeds {
		definitions[f], f.senders, f.stopped = f.stored.Feed, nil, nil
	}
	visited := map[*feedRunner]bool{}
	var visit func(*feedRunner)
	visit = func(f *feedRunner) {
		if visited[f] {
			return
		}
		visited[f] = true
		for _, sender := range feeds {
			if f.source == nil || !definitions[sender].SendsTo(f.file.Source) {
				continue
			}
			visit(sender)
			if sender.stopped != nil {
				f.senders = append(f.senders, sender.stopped)
			} else {
				early = append(early, f)
			}
		}
		f.start(ctx, group)
	}
	for _, f := range feeds {
		visit(f)
	}
	return early
}

// runningSender returns nil once all have stopped.
func (f *feedRunner) runningSender() <-chan struct{} {
	for _, stopped := range f.senders {
		if !loop.Closed(stopped) {
			return stopped
		}
	}
	return nil
}

// awaitMessages waits until the queue has some, or all senders have stopped, and reports false if ctx ended first.
// To wait for the senders alone would leave them waiting for ever at a queue that is full.
func (f *feedRunner) awaitMessages(ctx context.Context) bool {
	for sender := f.runningSender(); sender != nil; sender = f.runningSender() {
		poll, cancel := context.WithTimeout(ctx, messagesInterval)
		loop.Await(poll, sender)
		cancel()
		if ctx.Err() != nil || f.mayHaveMessages(ctx, true) {
			break
		}
	}
	return ctx.Err() == nil
}

// mayHaveMessages gives the caller's guess for a source that cannot count its messages.
func (f *feedRunner) mayHaveMessages(ctx context.Context, guess bool) bool {
	backlog, err := f.backlog(ctx)
	return err == nil && (backlog.Waiting > 0 || backlog.Unknown && guess)
}
