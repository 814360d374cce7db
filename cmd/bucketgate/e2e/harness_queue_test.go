package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// useNATS gives the site, and later commands, a new NATS server.
func (s *site) useNATS(opts *server.Options) {
	s.t.Helper()
	url := startNATS(s.t, opts)
	conn, err := nats.Connect(url)
	s.must(err)
	s.t.Cleanup(conn.Close)
	s.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(deadline))
	s.must(err)
	s.set("NATS_URL=" + url)
}

func startNATS(t *testing.T, opts *server.Options) (url string) {
	t.Helper()
	opts.Host, opts.Port, opts.JetStream, opts.StoreDir, opts.NoSigs = "127.0.0.1", server.RANDOM_PORT, true, t.TempDir(), true
	broker, err := server.NewServer(opts)
	if err != nil {
		t.Fatal(err)
	}
	broker.Start()
	t.Cleanup(func() {
		broker.Shutdown()
		broker.WaitForShutdown()
	})
	if !broker.ReadyForConnections(deadline) {
		t.Fatal("the NATS server did not start")
	}
	return broker.ClientURL()
}

// publish sends messages to a feed, through the command.
func (s *site) publish(feed string, messages ...string) {
	s.t.Helper()
	s.run("publish", feed, s.write("messages.jsonl", strings.Join(messages, "\n")))
}

// consumer returns the NATS server's info on a feed's consumer. The stream has the feed's name in capitals.
func (s *site) consumer(feed string) *jetstream.ConsumerInfo {
	s.t.Helper()
	consumer, err := s.js.Consumer(s.t.Context(), strings.ToUpper(feed), "bucketgate_"+feed)
	s.must(err)
	return consumer.CachedInfo()
}

// awaitHandedOut waits until count of a feed's messages are delivered to gateways and not acknowledged.
func (s *site) awaitHandedOut(feed string, count int) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("gateways hold %d messages", count), func() bool { return s.consumer(feed).NumAckPending == count })
}
