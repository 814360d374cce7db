package natsjs

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	st "github.com/bucketgate/bucketgate/gateway/internal/source/sourcetest"
	"github.com/bucketgate/bucketgate/schema"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	limits    = jetstream.StreamConfig{Name: "SALES", Subjects: []string{"sales"}}
	workQueue = jetstream.StreamConfig{Name: "SALES", Subjects: []string{"sales"}, Retention: jetstream.WorkQueuePolicy}
	shared    = jetstream.StreamConfig{Name: "SALES", Subjects: []string{"sales", "returns"}}
)

func needs(tb testing.TB) source.Needs {
	tb.Helper()
	return source.Needs{BucketSize: 20_000, Buckets: 3, Ledger: st.LedgerOf(tb)}
}

func startServer(tb testing.TB, opts *server.Options) *server.Server {
	tb.Helper()
	opts.Host, opts.Port, opts.JetStream, opts.StoreDir, opts.NoSigs = "127.0.0.1", server.RANDOM_PORT, true, tb.TempDir(), true
	s, err := server.NewServer(opts)
	st.Must(tb, err)
	s.Start()
	tb.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) {
		tb.Fatal("the server did not start")
	}
	return s
}

// newSource returns the source of one gateway process. Its default AckWait is longer than any test.
func newSource(tb testing.TB, opts Options) source.Writable {
	tb.Helper()
	if opts.AckWait == 0 {
		opts.AckWait = time.Hour
	}
	src := New(opts, "sales", schema.NATSSource{Stream: "SALES", Subject: "sales"}, zap.NewNop())
	tb.Cleanup(func() { st.Must(tb, src.Close()) })
	return src
}

// rig is a server with a stream, a source for it, and an operator's connection.
type rig struct {
	source.Writable
	opts   Options
	js     jetstream.JetStream
	stream jetstream.Stream
}

func newRig(tb testing.TB, config jetstream.StreamConfig) *rig {
	tb.Helper()
	r := &rig{opts: Options{URL: startTestedServer(tb)}}
	conn, err := nats.Connect(r.opts.URL)
	st.Must(tb, err)
	tb.Cleanup(conn.Close)
	r.js, err = jetstream.New(conn)
	st.Must(tb, err)
	r.stream, err = r.js.CreateStream(tb.Context(), config)
	st.Must(tb, err)
	r.Writable = newSource(tb, r.opts)
	return r
}

func inBothModes(t *testing.T, test func(*testing.T, *rig, jetstream.StreamConfig)) {
	t.Helper()
	for name, config := range map[string]jetstream.StreamConfig{"cumulative": limits, "single": workQueue} {
		t.Run(name, func(t *testing.T) { test(t, newRig(t, config), config) })
	}
}

func clientOf(s *st.Session) *client { return s.Session.(*session).client }

// kill ends a session abruptly, as a crash would.
func kill(s *st.Session) { clientOf(s).conn.Close() }

func wantSetupError(t *testing.T, err error, text string) {
	t.Helper()
	if _, ok := errors.AsType[*source.SetupError](err); !ok || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a setup error that names %s", err, text)
	}
}
