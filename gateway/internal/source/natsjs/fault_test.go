package natsjs

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	st "github.com/bucketgate/bucketgate/gateway/internal/source/sourcetest"
)

// link is a connection to a server that can be told to drop what the client sends.
type link struct {
	server *server.Server
	broken atomic.Bool
}

type linkConn struct {
	net.Conn
	link *link
}

func (l *link) InProcessConn() (net.Conn, error) {
	conn, err := l.server.InProcessConn()
	return linkConn{conn, l}, err
}

func (c linkConn) Write(b []byte) (int, error) {
	if c.link.broken.Load() {
		return len(b), nil
	}
	return c.Conn.Write(b)
}

func TestHalfOpenConnectionEndsTheSession(t *testing.T) {
	t.Parallel()
	l := &link{server: startServer(t, &server.Options{})}
	src := newSource(t, Options{Server: l})
	st.Publish(t, src, st.Numbers(1, 10))
	session := st.Open(t, src, 10)
	session.Expect(st.Numbers(1, 10))
	l.broken.Store(true)
	var err error
	st.Eventually(t, "the session's end", func() bool {
		_, err = session.Receive(t.Context(), &st.Bucket{Size: 1})
		return err != nil
	})
	if !errors.Is(err, errSilent) {
		t.Errorf("got %v, want %v", err, errSilent)
	}
	st.Must(t, session.Close())
	l.broken.Store(false)
	st.Open(t, src, 10).Expect(st.Numbers(1, 10))
}

func TestGatewaysCreateAMissingStreamAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, jetstream.StreamConfig{Name: "OTHER"})
	var gateways sync.WaitGroup
	for range 4 {
		src := newSource(t, r.opts)
		gateways.Go(func() {
			session, err := src.Open(t.Context(), needs(t))
			if err == nil {
				err = session.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	gateways.Wait()
	stream, err := r.js.Stream(t.Context(), "SALES")
	st.Must(t, err)
	if c := stream.CachedInfo().Config; c.Storage != jetstream.FileStorage || c.Retention != jetstream.WorkQueuePolicy || c.Discard != jetstream.DiscardNew {
		t.Errorf("created %+v", c)
	}
}
