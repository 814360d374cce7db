// Package ibmmq reads a feed from an IBM MQ queue.
//
// MQ cannot acknowledge single messages: a commit removes all the messages that a connection has received. So each
// bucket has connections of its own, from its first get until its commit. It needs several, because each get is a round
// trip, and because the queue manager limits a connection's uncommitted messages.
//
// A Source has a manager for each queue manager, and a session has a reader for each.
package ibmmq

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/schema"
)

// Source is a queue, on one queue manager or under the same name on several.
type Source struct{ managers []*manager }

// New returns the source of a feed. It connects to nothing yet.
func New(dial mq.Dialer, opts Options, src schema.MQSource, log *zap.Logger) *Source {
	opts.Connections = cmp.Or(opts.Connections, defaultConnections)
	targets, invalid := opts.targets()
	s := &Source{}
	for _, target := range targets {
		m := &manager{
			dial: dial, target: target, options: opts, invalid: cmp.Or(invalid, opts.validate(target, src.Queue)),
			queue: src.Queue, log: log, gaugeLock: semaphore.NewWeighted(1),
		}
		if len(targets) > 1 {
			m.name = cmp.Or(target.QueueManager, target.ConnectionName)
		}
		s.managers = append(s.managers, m)
	}
	return s
}

// Split returns the queue on each queue manager as a source of its own. Closing s closes them too.
func (s *Source) Split() (each []*Source) {
	for _, m := range s.managers {
		each = append(each, &Source{managers: []*manager{m}})
	}
	return each
}

// onEach calls work for all queue managers at once, and returns its result for each.
func (s *Source) onEach(work func(i int, m *manager) error) []error {
	results := make([]error, len(s.managers))
	var running sync.WaitGroup
	for i, m := range s.managers {
		running.Go(func() { results[i] = m.named(work(i, m)) })
	}
	running.Wait()
	return results
}

func countErrors(results []error) (n int) {
	for _, err := range results {
		if err != nil {
			n++
		}
	}
	return n
}

// Check implements source.Source. It fails if any queue manager does.
func (s *Source) Check(ctx context.Context, needs source.Needs) ([]string, error) {
	warnings := make([][]string, len(s.managers))
	failures := s.onEach(func(i int, m *manager) (err error) {
		warnings[i], err = m.check(ctx, needs)
		return err
	})
	return slices.Concat(warnings...), errors.Join(failures...)
}

// Backlog sums the backlogs of the queue managers that answer, and names the others as a problem. It fails if none
// answers.
func (s *Source) Backlog(ctx context.Context) (total source.Backlog, _ error) {
	backlogs := make([]source.Backlog, len(s.managers))
	failures := s.onEach(func(i int, m *manager) (err error) {
		if err := m.failure(); err != nil {
			return err
		}
		backlogs[i], err = m.backlog(ctx)
		return err
	})
	if countErrors(failures) == len(failures) {
		return total, errors.Join(failures...)
	}
	var problems []string
	for i, m := range s.managers {
		total.Waiting += backlogs[i].Waiting
		total.Unacknowledged += backlogs[i].Unacknowledged
		total.Unknown = total.Unknown || backlogs[i].Unknown
		if err := cmp.Or(failures[i], m.named(m.lastProblem())); err != nil {
			problems = append(problems, err.Error())
		}
	}
	total.Problem = strings.Join(problems, "; ")
	return total, nil
}

// Close implements source.Source.
func (s *Source) Close() error {
	return errors.Join(s.onEach(func(_ int, m *manager) error { return m.close() })...)
}
