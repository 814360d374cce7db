package ibmmq

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
)

type session struct {
	source         *Source
	pool           *pool
	maxUncommitted int
	open           []*getter // the connections of the open bucket
}

// Receive runs one round. No get is in progress once it returns, so Cut finds every message in a known unit of work.
func (s *session) Receive(ctx context.Context, into source.Intake) (source.Pause, error) {
	r := newRound(s, into)
	if err := r.run(ctx); err != nil {
		return source.Pause{}, err
	}
	switch {
	case into.Room() == 0:
		return source.Pause{}, nil
	case r.added == 0 && r.sawEmpty:
		return source.Pause{Empty: true}, nil
	case !r.starved || s.hasSpace():
		return source.Pause{}, nil
	case len(s.open) > 0:
		return source.Pause{Limit: s.limit()}, nil
	}
	// Earlier buckets have every connection that the server allows.
	select {
	case <-s.pool.returned:
	case <-time.After(time.Until(r.deadline)):
	}
	return source.Pause{}, ctx.Err()
}

func (s *session) hasSpace() bool {
	for _, g := range s.open {
		if !g.full {
			return true
		}
	}
	return false
}

func (s *session) limit() string {
	return fmt.Sprintf("MAXUMSGS of the queue manager (%d messages on each of %d connections)", s.open[0].uncommitted, len(s.open))
}

func (s *session) Cut() source.Batch {
	b := &batch{session: s}
	for _, g := range s.open {
		if g.uncommitted > 0 {
			b.getters = append(b.getters, g)
		} else {
			s.pool.giveBack(g)
		}
	}
	s.open = nil
	return b
}

func (s *session) Mark(context.Context) (bucketer.Mark, bool, error) {
	return bucketer.Mark{}, false, nil
}

func (s *session) Close() error { return s.pool.close() }

// batch is the units of work that have a bucket's messages.
type batch struct {
	session *session
	getters []*getter
	err     error
}

// Ack commits every unit of work. They are not atomic together: after an error, any of them may come again.
func (b *batch) Ack(context.Context) error {
	getters := b.getters
	b.getters = nil // they are about to get another bucket's messages
	var commits errgroup.Group
	for _, g := range getters {
		commits.Go(func() error {
			if err := g.Commit(); err != nil {
				return committing.explain(b.session.source.queue, err)
			}
			b.session.pool.giveBack(g)
			return nil
		})
	}
	b.err = cmp.Or(b.err, commits.Wait())
	return b.err
}
