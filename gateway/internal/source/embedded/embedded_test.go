package embedded

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/natsjs"
	st "github.com/bucketgate/bucketgate/gateway/internal/source/sourcetest"
	"github.com/bucketgate/bucketgate/schema"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, opts Options) (*Queue, source.Source) {
	t.Helper()
	q, err := Open(t.Context(), opts, zap.NewNop())
	st.Must(t, err)
	src := natsjs.New(natsjs.Options{Server: q, Token: opts.Token}, "sales", schema.NATSSource{Stream: "SALES", Subject: "sales"}, zap.NewNop())
	t.Cleanup(func() { st.Must(t, errors.Join(src.Close(), q.Close())) })
	return q, src
}

func TestCommandsWorkWithAndWithoutAGateway(t *testing.T) {
	command := Options{Dir: t.TempDir(), Token: "secret"}
	gateway := Options{Dir: command.Dir, Token: "secret", Listen: "127.0.0.1:0"}
	alone, src := open(t, command)
	st.Publish(t, src, st.Numbers(1, 10))
	st.Must(t, alone.Close())

	running, _ := open(t, gateway)
	_, joined := open(t, command)
	st.Publish(t, joined, st.Numbers(11, 20))
	st.Must(t, running.Close())

	_, restarted := open(t, gateway)
	st.Publish(t, joined, st.Numbers(21, 30))
	st.Open(t, restarted, 30).Load(st.Numbers(1, 30))
}

func TestALockedFolderIsWaitedFor(t *testing.T) {
	opts := Options{Dir: t.TempDir()}
	first, _ := open(t, opts)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Open(ctx, opts, zap.NewNop())
	if _, ok := errors.AsType[*lockedError](err); !ok {
		t.Fatalf("got %v, want a lockedError", err)
	}
	time.AfterFunc(2*lockRetry, func() { _ = first.Close() })
	if next, _ := open(t, opts); next.Joined() {
		t.Error("joined a server that does not listen")
	}
}

func TestBadListenAddresses(t *testing.T) {
	taken, _ := open(t, Options{Dir: t.TempDir(), Listen: "127.0.0.1:0"})
	dir := t.TempDir()
	for listen, want := range map[string]string{taken.Addr(): "is taken", "0.0.0.0:0": "_TOKEN", ":0": "_TOKEN", "4222": "host:port"} {
		_, err := Start(Options{Dir: dir, Listen: listen}, zap.NewNop())
		if _, ok := errors.AsType[*source.SetupError](err); !ok ||
			!strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "BUCKETGATE_NATS_LISTEN") {
			t.Errorf("%s: got %v, want a setup error with %q", listen, err, want)
		}
	}
}
