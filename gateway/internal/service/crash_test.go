package service_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/service"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

// steps are the places to crash at, each identified by the start of its statement. The crash comes just before the
// step, and loses any unfinished transaction.
var steps = map[string]string{
	"receive":                  "RECEIVE.",
	"after receive":            "RECEIVED",
	"write":                    "LOAD ",
	"store receipts":           "UPDATE ctrl_feed SET message_count = message_count + ", // which follows them, whatever their kind
	"commit":                   "INSERT INTO ctrl_bucket_deliverer",
	"acknowledge":              "ACK.",
	"after acknowledge":        "ACKED",
	"claim delivery":           "UPDATE ctrl_deliverer SET row_count",
	"write facts":              `INSERT INTO "fact_pay"`,
	"merge aggregate":          `INSERT INTO "till_days"`,
	"commit delivery":          "UPDATE ctrl_bucket SET status = 'delivered'",
	"claim drop":               "UPDATE ctrl_bucket SET status = CASE WHEN retracted_at",
	"drop":                     "DROP TABLE",
	"whichever statement next": "",
}

// process is one run of a gateway. It dies the nth time that it reaches a step, and can do nothing after that.
type process struct {
	mu   sync.Mutex
	step string
	left int // negative: it never dies
	dead bool
	die  func()
}

var errDead = errors.New("the process is dead")

func (p *process) alive(at string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.dead && strings.HasPrefix(at, p.step) {
		p.left--
		if p.left == 0 {
			p.dead = true
			p.die()
		}
	}
	return !p.dead
}

func (p *process) around(before, after string, do func() error) error {
	if !p.alive(before) {
		return errDead
	}
	if err := do(); err != nil || p.alive(after) {
		return err
	}
	return errDead
}

type mortalSource struct {
	source.Source
	*process
}

func (s mortalSource) Open(ctx context.Context, needs source.Needs) (source.Session, error) {
	session, err := s.Source.Open(ctx, needs)
	return mortalSession{session, s.process}, err
}

type mortalSession struct {
	source.Session
	*process
}

func (s mortalSession) Receive(ctx context.Context, into source.Intake) (pause source.Pause, err error) {
	err = s.around("RECEIVE.", "RECEIVED", func() (err error) { pause, err = s.Session.Receive(ctx, into); return err })
	return pause, err
}

func (s mortalSession) Cut() source.Batch { return mortalBatch{s.Session.Cut(), s.process} }

type mortalBatch struct {
	source.Batch
	*process
}

func (b mortalBatch) Ack(ctx context.Context) error {
	return b.around("ACK.", "ACKED", func() error { return b.Batch.Ack(ctx) })
}

// drain runs a gateway until it has nothing left to do, or until it crashes, which it reports.
func (w *world) drain(step string, nth int) (crashed bool) {
	ctx, cancel := context.WithTimeout(w.t.Context(), 2*time.Minute)
	defer cancel()
	src, sever := w.queue.connect()
	defer src.Close()
	p := &process{step: step, left: nth, die: func() { sever(); cancel() }}
	store := w.open(rig.Interrupted(sqlite.Database, p.alive))
	defer store.Close()
	must(w.t, service.New(service.Config{
		Settings: settings(), Feeds: []*schema.Feed{w.feed}, Store: store, Log: zap.NewNop(), Drain: true,
		Sources: map[string]source.Source{"pay": mortalSource{src, p}},
	}).Run(ctx))
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		w.t.Fatal("the drain did not end")
	}
	return p.dead
}

func (w *world) finish(after string) {
	w.drain("", -1)
	if err := w.audit(w.t.Context()); err != nil {
		w.t.Fatalf("after %s: %v", after, err)
	}
}

func TestACrashBetweenAnyTwoStepsLeavesEachMessageOnce(t *testing.T) {
	for name, newQueue := range queues {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, newQueue(t))
			for _, step := range slices.Sorted(maps.Keys(steps)) {
				w.publish(35)
				if !w.drain(steps[step], 2) {
					t.Fatalf("the gateway never reached the step %q twice", step)
				}
				w.finish("a crash at " + step)
			}
		})
	}
}

func TestAnySeriesOfCrashesLeavesEachMessageOnce(t *testing.T) {
	const seeds, crashes = 4, 8
	names := slices.Sorted(maps.Keys(steps))
	for name, newQueue := range queues {
		for seed := range uint64(seeds) {
			t.Run(fmt.Sprintf("%s/seed %d", name, seed), func(t *testing.T) {
				t.Parallel()
				random := rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // seeded, so that a failure can be rerun
				w := newWorld(t, newQueue(t))
				var history []string
				for len(history) < crashes {
					w.publish(random.IntN(40))
					step, nth := names[random.IntN(len(names))], 1+random.IntN(4)
					if steps[step] == "" {
						nth = 1 + random.IntN(200)
					}
					if w.drain(steps[step], nth) {
						history = append(history, fmt.Sprintf("%s #%d", step, nth))
					}
				}
				w.finish("crashes at " + strings.Join(history, ", "))
			})
		}
	}
}
