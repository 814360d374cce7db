package ibmmq_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

func TestEverythingArrivesUnderTheUncommittedLimit(t *testing.T) {
	for _, c := range []struct {
		limit, connections int
		hidden             bool
		want               []int
	}{
		{10_000, 0, false, []int{20_000, 5000}},
		{10_000, 1, false, []int{20_000, 5000}},
		{500, 0, false, []int{4000, 4000, 4000, 4000, 4000, 4000, 1000}},
		{500, 0, true, []int{4000, 4000, 4000, 4000, 4000, 4000, 1000}},
		{500, 40, false, []int{20_000, 5000}},
	} {
		t.Run(fmt.Sprint(c.limit, c.connections, c.hidden), func(t *testing.T) {
			var stored sync.Map
			r := newRig(t, mqsim.Config{MaxUncommitted: c.limit, Stored: func(m mqsim.Message) bool {
				_, ok := stored.Load(string(m.Payload))
				return ok
			}}, c.connections)
			if c.hidden {
				r.Inject(mqsim.Always(mqsim.Inquire, mqi.NotAuthorized))
			}
			r.fill(25_000)
			s := r.open()
			next := 0
			for _, want := range c.want {
				b := r.receive(s, 20_000)
				equal(t, "bucket size", len(b.messages), want)
				equal(t, "names MAXUMSGS", strings.Contains(b.pause.Limit, "MAXUMSGS"), want == 4000)
				equal(t, "empty", b.pause.Empty, next+want == 25_000)
				for _, m := range b.messages {
					if c.connections == 1 && string(m.Body) != strconv.Itoa(next) {
						t.Fatalf("message %s came in place %d", m.Body, next)
					}
					stored.Store(string(m.Body), true)
					next++
				}
				must(t, r.ack(s.Cut()))
			}
			stats := r.Stats()
			equal(t, "removed", stats.Removed, 25_000)
			equal(t, "backed out", stats.BackedOut, 0)
			equal(t, "met reason 2024", stats.LimitHits > 0, c.hidden)
			if stats.LimitHits > 8*len(c.want) || stats.Dials > max(c.connections, 8) {
				t.Errorf("2024 is retried, or connections are not reused: %+v", stats)
			}
		})
	}
}

func TestBucketsInFlightAreExactAndSettleApart(t *testing.T) {
	r := newRig(t, mqsim.Config{RoundTrip: 100 * time.Microsecond}, 0)
	r.fill(200)
	s := r.open()
	var batches []source.Batch
	for _, size := range []int{37, 1, 50} {
		equal(t, "bucket size", len(r.receive(s, size).messages), size)
		batches = append(batches, s.Cut())
	}
	must(t, r.ack(batches[0]))
	r.receive(s, 20) // on the first bucket's connections
	must(t, r.ack(batches[0]))
	equal(t, "removed", r.Stats().Removed, 37)
	must(t, s.Close())
	equal(t, "left on the queue", len(r.Ready(queue)), 163)
}

func TestGetsRunInParallel(t *testing.T) {
	r := newRig(t, mqsim.Config{}, 4)
	r.fill(4)
	arrived, all := make(chan struct{}, 4), make(chan struct{})
	allArrived := sync.OnceFunc(func() { close(all) })
	r.Inject(func(step mqsim.Step) mq.Reason {
		if step != mqsim.Get {
			return 0
		}
		if arrived <- struct{}{}; len(arrived) == cap(arrived) {
			allArrived()
		}
		select {
		case <-all:
			return 0
		case <-time.After(source.PollInterval): // a slow machine may have started the round too late
			<-arrived
			return mqi.NoMessage
		}
	})
	s, b := r.open(), &bucket{size: 4}
	for tries := 0; len(b.messages) == 0; tries++ {
		if tries == 300 {
			t.Fatal("four gets never ran at once")
		}
		_, err := s.Receive(t.Context(), b)
		must(t, err)
	}
}

func TestFewConnectionsSlowLoadingAndDoNotStopIt(t *testing.T) {
	r := newRig(t, mqsim.Config{MaxConnections: 1}, 0)
	r.fill(20)
	s := r.open()
	r.receive(s, 10)
	first := s.Cut()
	pause, err := s.Receive(t.Context(), &bucket{size: 10})
	must(t, err)
	equal(t, "pause while the only connection is taken", pause, source.Pause{})
	must(t, r.ack(first))
	equal(t, "second bucket", len(r.receive(s, 10).messages), 10)
	equal(t, "backed out", r.Stats().BackedOut, 0)
}

// After any fault the session reports an outage, and a new one finds what was not removed, with the same content.
func TestFaultsLoseNothing(t *testing.T) {
	inject := func(n int, step mqsim.Step, reason mq.Reason) func(*rig) {
		return func(r *rig) { r.Inject(mqsim.Nth(n, step, reason)) }
	}
	for name, c := range map[string]struct {
		fault   func(*rig)
		atAck   bool
		text    string
		removed int
	}{
		"one connection breaks":    {inject(3, mqsim.Get, mqi.ConnectionBroken), false, "connection broke", 0},
		"log space, at a get":      {inject(3, mqsim.Get, mqi.BackedOut), false, "log is too small", 0},
		"log space, at the commit": {(*rig).FreeLogSpace, true, "log is too small", 0},
		"quiescing":                {(*rig).Quiesce, false, "shutting down", 0},
		"restart":                  {(*rig).Restart, true, "connection broke", 0},
		"unlisted reason":          {inject(1, mqsim.Get, 2195), false, "2195", 0},
		"one commit is lost":       {inject(2, mqsim.Commit, mqi.ConnectionBroken), true, "connection broke", 20},
		"one answer is lost":       {inject(2, mqsim.Committed, mqi.ConnectionBroken), true, "connection broke", 30},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, mqsim.Config{MaxUncommitted: 10}, 1)
			r.fill(50)
			s := r.open()
			receipts := map[string]bucketer.Receipt{}
			for _, m := range r.receive(s, 30).messages {
				receipts[string(m.Body)] = m.Receipt
			}
			c.fault(r)
			var err error
			if c.atAck {
				err = r.ack(s.Cut())
			} else {
				_, err = r.tryReceive(s, 10)
			}
			wantError(t, err, c.text, false)
			must(t, s.Close())
			equal(t, "removed", r.Stats().Removed, c.removed)

			r.Restart()
			again := r.receive(r.open(), 100).messages
			equal(t, "messages left", len(again), 50-c.removed)
			for _, m := range again {
				if first, ok := receipts[string(m.Body)]; ok {
					equal(t, "content of a redelivery", m.Receipt.Digest.Content(), first.Digest.Content())
				}
			}
		})
	}
}

func TestAStoredBucketCommitsWhileTheManagerQuiesces(t *testing.T) {
	r := newRig(t, mqsim.Config{}, 0)
	r.fill(5)
	s := r.open()
	r.receive(s, 5)
	r.Quiesce()
	must(t, r.ack(s.Cut()))
	equal(t, "removed", r.Stats().Removed, 5)
}

func TestAFailedBackOutIsNeverFollowedByADisconnect(t *testing.T) {
	r := newRig(t, mqsim.Config{}, 1)
	r.fill(5)
	s := r.open()
	r.receive(s, 5)
	r.Inject(mqsim.Always(mqsim.Back, mqi.ResourceProblem))
	wantError(t, s.Close(), "restart the gateway", false)
	_, err := r.source.Open(t.Context(), source.Needs{})
	wantError(t, err, "restart the gateway", false)
	equal(t, "uncommitted", r.Stats().Uncommitted, 5)

	r.Inject(nil)
	equal(t, "messages once the back-out works", len(r.receive(r.open(), 5).messages), 5)
}

func TestADeadGatewaysMessagesReturnLateAndInPlace(t *testing.T) {
	r := newRig(t, mqsim.Config{}, 1)
	r.fill(4)
	fleeting := r.Text("not persistent")
	fleeting.Persistent = false
	r.Put(queue, fleeting)
	r.receive(r.open(), 2)
	notice := r.DropConnections()
	equal(t, "first message before the manager notices", string(r.receive(r.open(), 1).messages[0].Body), "2")
	notice()
	r.Restart()

	var got []string
	for _, m := range r.Ready(queue) {
		got = append(got, fmt.Sprintf("%s:%d", m.Payload, m.BackoutCount))
	}
	if want := []string{"0:1", "1:1", "2:1", "3:0"}; !slices.Equal(got, want) {
		t.Errorf("messages and back-out counts = %v, want %v", got, want)
	}
}

func TestBuffersGrowUpToTheChannelsLimit(t *testing.T) {
	const limit = 1 << 20
	r := newRig(t, mqsim.Config{MaxMessageLength: limit}, 1)
	sizes := []int{limit - 1, 0, limit}
	for _, size := range append(sizes, limit+1) {
		r.Put(queue, r.Text(strings.Repeat("x", size)))
	}
	s := r.open()
	for i, m := range r.receive(s, len(sizes)).messages {
		equal(t, "length", len(m.Body), sizes[i])
	}
	equal(t, "pause at a message that is too long", r.receive(s, 1).pause, source.Pause{Empty: true})
	equal(t, "left on the queue", len(r.Ready(queue)), 1)
}

func TestLoadingResumesOnceAnOversizedMessageIsMoved(t *testing.T) {
	for _, noBrowse := range []bool{false, true} {
		r := newRig(t, mqsim.Config{MaxMessageLength: 5000, NoBrowse: noBrowse}, 1)
		problem := func() string {
			backlog, err := r.source.Backlog(t.Context())
			must(t, err)
			return backlog.Problem
		}
		r.Put(queue, r.Text(strings.Repeat("x", 6000)))
		s := r.open()
		r.receive(s, 1)
		equal(t, "the problem names MAXMSGL", strings.Contains(problem(), "MAXMSGL"), true)
		r.Clear(queue)
		r.fill(3)
		equal(t, "messages", len(r.receive(s, 10).messages), 3)
		equal(t, "problem", problem(), "")
	}
}

// BenchmarkReceive gets and commits buckets over a slow network, and reports the round trip that the timer really gave.
func BenchmarkReceive(b *testing.B) {
	const bucketSize = 2000
	for _, connections := range []int{1, 2, 4, 8, 16, 32} {
		b.Run(fmt.Sprintf("connections=%d", connections), func(b *testing.B) {
			r := newRig(b, mqsim.Config{RoundTrip: 500 * time.Microsecond}, connections)
			s := r.open()
			for b.Loop() {
				b.StopTimer()
				r.fill(bucketSize)
				b.StartTimer()
				r.receive(s, bucketSize)
				must(b, r.ack(s.Cut()))
			}
			stats := r.Stats()
			b.ReportMetric(float64(stats.Removed)/b.Elapsed().Seconds(), "messages/s")
			b.ReportMetric(float64(stats.RoundTrips.Microseconds())/float64(stats.Calls), "µs/round-trip")
		})
	}
}
