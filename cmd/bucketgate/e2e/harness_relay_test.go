package e2e

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"
)

// relay is a TCP proxy between the binary and a server, so that a test can simulate an outage.
type relay struct {
	addr, target string

	mu   sync.Mutex
	link context.Context // done while the relay is cut
	cut  context.CancelFunc
	// A silent relay keeps its connections open, but forwards nothing. It becomes silent when it first sees silencer.
	silent   bool
	silencer []byte
}

// newRelay returns a relay that starts out cut: it listens, but closes every connection.
func newRelay(t *testing.T, target string) *relay {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	r := &relay{addr: listener.Addr().String(), target: target}
	r.reconnect(t.Context())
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

func (r *relay) reconnect(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.link, r.cut = context.WithCancel(ctx)
	r.silent, r.silencer = false, nil
}

// silenceAt makes the relay drop all data, starting with the first write that contains text. An empty text matches any
// write.
func (r *relay) silenceAt(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silencer = []byte(text)
}

func (r *relay) isSilent() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.silent
}

// passage is one direction of a relayed connection.
type passage struct {
	*relay
	to       net.Conn
	toServer bool
}

func (p passage) Write(data []byte) (int, error) {
	p.mu.Lock()
	p.silent = p.silent || p.toServer && p.silencer != nil && bytes.Contains(data, p.silencer)
	p.mu.Unlock()
	if p.isSilent() {
		return len(data), nil
	}
	return p.to.Write(data)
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
		_, _ = io.Copy(passage{r, to, to == server}, from) // either way, the connection is over
		hangUp()
	}
	go pass(server, client)
	go pass(client, server)
	<-link.Done()
}

// relayDatabase makes later commands reach PostgreSQL through a working relay. The test's own queries go direct.
func (s *site) relayDatabase() *relay {
	s.t.Helper()
	return s.relay("DATABASE_URL", s.databaseURL)
}

// relayQueue does the same for NATS.
func (s *site) relayQueue() *relay {
	s.t.Helper()
	return s.relay("NATS_URL", s.js.Conn().ConnectedUrl())
}

func (s *site) relay(setting, serverURL string) *relay {
	s.t.Helper()
	address, err := url.Parse(serverURL)
	s.must(err)
	r := newRelay(s.t, address.Host)
	r.reconnect(s.t.Context())
	address.Host = r.addr
	s.set(setting + "=" + address.String())
	return r
}
