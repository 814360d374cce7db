// Package ibmmq reads a feed from an IBM MQ queue.
//
// MQ has no acknowledgement of single messages: a commit settles all that a connection has got. So a bucket has
// connections to itself from its first get until its commit, and then hands them on. It has several, because each
// get is a round trip, and because the queue manager limits what one connection may have.
package ibmmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/schema"
)

// Source is one queue.
type Source struct {
	dial    mq.Dialer
	options Options
	queue   string
	log     *zap.Logger

	// uncommitted counts what this source has got and not committed, which the queue's depth leaves out.
	uncommitted atomic.Int64
	stranded    strandedConns
	closed      atomic.Bool

	gaugeLock *semaphore.Weighted // guards gauge; unlike a mutex, it can be waited for under a context
	gauge     connection          // for Backlog; zero until it is needed
}

// New returns the source of a feed. It connects to nothing yet.
func New(dial mq.Dialer, opts Options, src schema.MQSource, log *zap.Logger) *Source {
	opts.Connections = cmp.Or(opts.Connections, defaultConnections)
	return &Source{dial: dial, options: opts, queue: src.Queue, log: log, gaugeLock: semaphore.NewWeighted(1)}
}

// Open makes one connection; Receive adds the others as it needs them.
func (s *Source) Open(ctx context.Context, _ source.Needs) (source.Session, error) {
	if err := s.releaseStranded(); err != nil {
		return nil, err
	}
	first, err := s.newGetter(ctx)
	if err != nil {
		return nil, err
	}
	limit, _ := first.maxUncommitted()
	return &session{source: s, maxUncommitted: limit, pool: newPool(s, first)}, nil
}

// Check opens the queue as a loader would, gets nothing, and compares the server's limits with the needs.
func (s *Source) Check(ctx context.Context, needs source.Needs) ([]string, error) {
	conn, err := s.open(ctx, openToGet, getting)
	if err != nil {
		return nil, err
	}
	defer s.release(conn)

	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	limit, known := conn.maxUncommitted()
	if !known {
		warn("the queue manager's MAXUMSGS cannot be read, and is taken to be %d: give BUCKETGATE_MQ_USER the INQ right on the queue manager", limit)
	}
	if n := s.options.connectionsPerBucket(); n*limit < needs.BucketSize {
		warn("buckets close at %d messages, short of %d, since MAXUMSGS is %d and a bucket has %d connections: raise MAXUMSGS or BUCKETGATE_MQ_CONNECTIONS",
			n*limit, needs.BucketSize, limit, n)
	}

	queue, err := conn.Open(s.queue, mqi.OpenInquire)
	var maxDepth int
	if err == nil {
		maxDepth, err = queue.Inquire(mqi.MaxDepth)
	}
	switch {
	case hidesDepth(err):
		warn("the depth of %s cannot be read, so its lag is unknown: name a local queue, and give BUCKETGATE_MQ_USER the INQ right on it (%v)", s.queue, err)
		return warnings, nil
	case err != nil:
		return warnings, inquiring.explain(s.queue, err)
	case maxDepth < needs.BucketSize:
		warn("MAXDEPTH of %s is %d, less than a bucket of %d: producers will be refused soon after loading stops", s.queue, maxDepth, needs.BucketSize)
	}
	if persistent, err := queue.Inquire(mqi.DefaultPersistence); err == nil && persistent == 0 {
		warn("%s has DEFPSIST(NO): unless producers ask for persistence, a restart of the queue manager loses their messages", s.queue)
	}
	return warnings, nil
}

// hidesDepth is true of an alias, and of a queue that the user may not inquire about.
func hidesDepth(err error) bool { return isAny(err, mqi.NoSuchAttribute, mqi.NotAuthorized) }

// Backlog reports the queue's depth. MQ does not tell what other gateways have, so Unacknowledged is this one's alone.
// An inquiry that outlasts ctx is left to end by itself, so that health and metrics do not hang with the queue manager.
func (s *Source) Backlog(ctx context.Context) (source.Backlog, error) {
	if err := s.gaugeLock.Acquire(ctx, 1); err != nil {
		return source.Backlog{}, inquiring.explain(s.queue, err)
	}
	var backlog source.Backlog
	answered := make(chan error, 1)
	go func() {
		defer s.gaugeLock.Release(1)
		var err error
		backlog, err = s.readGauge(ctx)
		answered <- err
	}()
	select {
	case err := <-answered:
		return backlog, err
	case <-ctx.Done():
		return source.Backlog{}, inquiring.explain(s.queue, ctx.Err())
	}
}

func (s *Source) readGauge(ctx context.Context) (source.Backlog, error) {
	if s.closed.Load() { // a report may still ask after a reload
		return source.Backlog{Unknown: true}, nil
	}
	if s.gauge.Conn == nil {
		conn, err := s.connect(ctx)
		if err != nil {
			return source.Backlog{}, err
		}
		s.gauge.Conn = conn
	}

	// Messages may move either way between our units of work and the queue while we ask.
	uncommitted := s.uncommitted.Load()
	depth, err := s.depth()
	uncommitted = max(uncommitted, s.uncommitted.Load())
	switch {
	case hidesDepth(err):
		return source.Backlog{Unacknowledged: uncommitted, Unknown: true}, nil
	case err != nil:
		s.closeGauge()
		return source.Backlog{}, inquiring.explain(s.queue, err)
	}
	return source.Backlog{Waiting: int64(depth), Unacknowledged: uncommitted}, nil
}

func (s *Source) depth() (int, error) {
	if s.gauge.queue == nil {
		queue, err := s.gauge.Open(s.queue, mqi.OpenInquire)
		if err != nil {
			return 0, err
		}
		s.gauge.queue = queue
	}
	return s.gauge.queue.Inquire(mqi.CurrentDepth)
}

func (s *Source) closeGauge() {
	if s.gauge.Conn != nil {
		s.release(s.gauge.Conn)
	}
	s.gauge = connection{}
}

// Close ends the connection that Backlog keeps, unless an inquiry hangs on it: it has no message.
func (s *Source) Close() error {
	s.closed.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := s.gaugeLock.Acquire(ctx, 1); err != nil {
		return errors.Join(inquiring.explain(s.queue, err), s.releaseStranded())
	}
	defer s.gaugeLock.Release(1)
	s.closeGauge()
	return s.releaseStranded()
}
