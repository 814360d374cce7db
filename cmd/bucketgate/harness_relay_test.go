package main

import (
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"
)

// relay stands between the binary and a server, so that a test can take the server away.
type relay struct {
	addr, target string

	mu   sync.Mutex
	link context.Context // done while the relay is cut
	cut  context.CancelFunc
}

// newRelay returns a relay that is cut: it holds its port, and hangs up on whoever connects.
func newRelay(t *testing.T, target string) *relay {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	r := &relay{addr: listener.Addr().String(), target: target}
	r.mend(t.Context())
	r.cut()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client)
		}
	}()
	return r
}

func (r *relay) mend(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.link, r.cut = context.WithCancel(ctx)
}

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	r.mu.Lock()
	link, hangUp := context.WithCancel(r.link)
	r.mu.Unlock()
	defer hangUp()
	server, err := new(net.Dialer).DialContext(link, "tcp", r.target)
	if err != nil {
		return
	}
	defer server.Close()
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either way, the connection is over
		hangUp()
	}
	go pass(server, client)
	go pass(client, server)
	<-link.Done()
}

// relayDatabase makes later commands reach PostgreSQL through a working relay. The test's own queries go direct.
func (s *site) relayDatabase() *relay {
	s.t.Helper()
	address, err := url.Parse(s.databaseURL)
	s.must(err)
	r := newRelay(s.t, address.Host)
	r.mend(s.t.Context())
	address.Host = r.addr
	s.set("DATABASE_URL=" + address.String())
	return r
}
