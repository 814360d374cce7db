// Package natsjs reads a feed from a JetStream stream, through a durable pull consumer that all gateways share.
package natsjs

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
)

// New returns the source of a feed. It connects to nothing.
func New(opts Options, feed string, src schema.NATSSource, log *zap.Logger) source.Source {
	return &natsSource{
		opts:  opts,
		names: names{stream: src.Stream, subject: src.Subject, consumer: "bucketgate_" + feed},
		log:   log,
	}
}

// NewDestination returns a subject to send to. Its consumers are the receiver's affair.
func NewDestination(opts Options, to schema.NATSSource, log *zap.Logger) source.Destination {
	return destination{&natsSource{opts: opts, names: names{stream: to.Stream, subject: to.Subject}, log: log}}
}

type destination struct{ *natsSource }

// names says where a feed's messages are. A destination has no consumer.
type names struct{ stream, subject, consumer string }

type natsSource struct {
	opts  Options
	names names
	log   *zap.Logger

	// reclaimed is false while a dead process, or a lost connection of ours, may have left messages unacknowledged.
	reclaimed atomic.Bool
	warned    sync.Map

	mu      sync.Mutex
	monitor *client // Backlog's connection
	closed  bool    // a report may still ask after a reload, and must not connect again
}

func (s *natsSource) Open(ctx context.Context, needs source.Needs) (source.Session, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	session, err := s.open(ctx, c, needs)
	if err != nil {
		c.conn.Close()
		return nil, err
	}
	return session, nil
}

func (s *natsSource) open(ctx context.Context, c *client, needs source.Needs) (*session, error) {
	stream, err := c.ensureStream(ctx)
	if err != nil {
		return nil, err
	}
	consumer, err := c.ensureConsumer(ctx, stream, needs)
	if err != nil {
		return nil, err
	}
	for _, warning := range c.limitWarnings(consumer.Config, needs) {
		if _, repeated := s.warned.LoadOrStore(warning, true); !repeated {
			s.log.Warn(warning)
		}
	}
	if !s.reclaimed.Load() {
		if err := c.reclaim(ctx, consumer); err != nil {
			return nil, err
		}
		s.reclaimed.Store(true)
	}
	return newSession(c, consumer, func() { s.reclaimed.Store(false) })
}

func (s *natsSource) Backlog(ctx context.Context) (source.Backlog, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return source.Backlog{Unknown: true}, nil
	}
	if s.monitor == nil || s.monitor.conn.IsClosed() {
		c, err := s.connect(ctx)
		if err != nil {
			return source.Backlog{}, err
		}
		s.monitor = c
	}
	consumer, err := s.monitor.consumerInfo(ctx)
	switch {
	case err == nil:
		return source.Backlog{Waiting: int64(consumer.NumPending), Unacknowledged: int64(consumer.NumAckPending)}, nil
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return source.Backlog{}, nil
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		stored, err := s.monitor.countStored(ctx)
		return source.Backlog{Waiting: stored}, err
	default:
		return source.Backlog{}, err
	}
}

func (s *natsSource) Publisher(ctx context.Context) (source.Publisher, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	p, err := newPublisher(ctx, c)
	if err != nil {
		c.conn.Close()
		return nil, err
	}
	return p, nil
}

func (s *natsSource) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.monitor != nil {
		s.monitor.conn.Close()
	}
	return nil
}
