package ibmmq_test

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/schema"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const queue = "DEV.QUEUE.1"

// rig is a source on a simulated queue manager, which fails the test if a connection is left open.
type rig struct {
	*mqsim.Manager
	t      testing.TB
	source source.Writable
}

func newRig(t testing.TB, config mqsim.Config, connections int) *rig {
	t.Helper()
	config.Queues = []string{queue}
	r := &rig{Manager: mqsim.New(t, config), t: t}
	t.Cleanup(func() { equal(t, "connections left open", r.Stats().Connected, 0) })
	r.source = r.newSource(ibmmq.Options{Target: mqsim.Target, Connections: connections}, queue)
	return r
}

func (r *rig) newSource(options ibmmq.Options, queue string) source.Writable {
	s := ibmmq.New(r.Dial, options, schema.MQSource{Queue: queue}, zap.NewNop())
	r.t.Cleanup(func() { must(r.t, s.Close()) })
	return s
}

// fill puts the numbers from 0 to n-1.
func (r *rig) fill(n int) {
	for i := range n {
		r.Put(queue, r.Text(strconv.Itoa(i)))
	}
}

func (r *rig) open() source.Session {
	r.t.Helper()
	s, err := r.source.Open(r.t.Context(), source.Needs{})
	must(r.t, err)
	r.t.Cleanup(func() { _ = s.Close() })
	return s
}

type bucket struct {
	size     int
	messages []source.Message
	pause    source.Pause
}

func (b *bucket) Room() int { return max(b.size-len(b.messages), 0) }

func (b *bucket) Add(m *source.Message) {
	kept := *m
	kept.Payload, kept.Body = bytes.Clone(m.Payload), bytes.Clone(m.Body)
	b.messages = append(b.messages, kept)
}

// tryReceive goes on until the bucket is full, the session pauses or it fails.
func (r *rig) tryReceive(s source.Session, size int) (b *bucket, err error) {
	b = &bucket{size: size}
	for giveUp := time.Now().Add(time.Minute); err == nil && b.Room() > 0 && b.pause == (source.Pause{}); {
		if time.Now().After(giveUp) {
			r.t.Fatalf("stuck at %d of %d messages", len(b.messages), size)
		}
		b.pause, err = s.Receive(r.t.Context(), b)
	}
	return b, err
}

func (r *rig) receive(s source.Session, size int) *bucket {
	r.t.Helper()
	b, err := r.tryReceive(s, size)
	must(r.t, err)
	return b
}

func (r *rig) ack(b source.Batch) error { return b.Ack(r.t.Context()) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// wantError checks an error's text and kind, and that it does not show the password.
func wantError(t testing.TB, err error, text string, isSetup bool) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "passw0rd") {
		t.Fatalf("error = %v, want one with %q and no password", err, text)
	}
	equal(t, "is a SetupError", errors.As(err, new(*source.SetupError)), isSetup)
}
