package ibmmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

// Automatic reconnection is off because it backs work out without telling us.
const connectOptions = mqi.ConnectClient | mqi.ConnectNoReconnect | mqi.ConnectShareBlock

// connection is a connection with the feed's queue open on it.
type connection struct {
	mq.Conn
	queue mq.Object
}

// open connects and opens the queue.
func (s *Source) open(ctx context.Context, options mq.OpenOptions, purpose action) (connection, error) {
	conn, err := s.connect(ctx)
	if err != nil {
		return connection{}, err
	}
	queue, err := conn.Open(s.queue, options)
	if err != nil {
		s.release(conn)
		return connection{}, purpose.explain(s.queue, err)
	}
	return connection{conn, queue}, nil
}

// connect dials. The MQI cannot be interrupted, so a dial that outlasts ctx is left to end by itself.
func (s *Source) connect(ctx context.Context) (mq.Conn, error) {
	if err := cmp.Or(s.options.validate(s.queue), ctx.Err()); err != nil {
		return nil, err
	}
	connected, failed := make(chan mq.Conn), make(chan error, 1)
	go func() {
		conn, err := s.dial(s.options.Target, connectOptions)
		// A process has one set of TLS settings, so the earlier ones in this warning are our own.
		if err != nil && !errors.Is(err, mqi.TLSAlreadyInitialized) {
			failed <- err
			return
		}
		select {
		case connected <- conn:
		case <-ctx.Done():
			s.release(conn)
		}
	}()
	select {
	case conn := <-connected:
		return conn, nil
	case err := <-failed:
		return nil, connecting.explain(s.queue, err)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// release is the only way that a connection ends. Disconnecting commits, so it must follow a back-out;
// a connection that can be neither backed out nor shown to be dead is kept for releaseStranded.
func (s *Source) release(conn mq.Conn) {
	if err := conn.Back(); err != nil && !isAny(err, mqi.ConnectionBroken, mqi.BadConnection) {
		s.stranded.add(conn, err)
		return
	}
	_ = conn.Disconnect() // it has no messages left, so an error loses nothing
}

// releaseStranded tries again to end the connections that could not be backed out.
func (s *Source) releaseStranded() error {
	for _, conn := range s.stranded.take() {
		s.release(conn)
	}
	return s.stranded.err(s.queue)
}

type strandedConns struct {
	mu    sync.Mutex
	conns []mq.Conn
	cause error
}

func (s *strandedConns) add(conn mq.Conn, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns, s.cause = append(s.conns, conn), cause
}

func (s *strandedConns) take() (conns []mq.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	conns, s.conns = s.conns, nil
	return conns
}

func (s *strandedConns) err(queue string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) == 0 {
		return nil
	}
	return fmt.Errorf("back out on MQ queue %q: %w; if this lasts, restart the gateway to free the messages", queue, s.cause)
}

// maxUncommitted is MAXUMSGS, or a guess. A wrong guess is safe: reason 2024 also tells when a unit of work is full.
func (c connection) maxUncommitted() (limit int, known bool) {
	if manager, err := c.Open("", mqi.OpenInquire); err == nil {
		if limit, err := manager.Inquire(mqi.MaxUncommitted); err == nil {
			return limit, true
		}
	}
	return defaultMaxUncommitted, false
}
