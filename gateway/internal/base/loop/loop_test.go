package loop_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/bucketgate/bucketgate/gateway/internal/base/loop"
)

var (
	errAway     = errors.New("the broker is away")
	errBadSetup = errors.New("the login is refused")
	errFatal    = errors.New("a column is gone")
)

func newGroup() (*loop.Group, *observer.ObservedLogs) {
	core, logs := observer.New(zap.InfoLevel)
	classes := map[error]loop.Failure{errBadSetup: loop.BadSetup, errFatal: loop.Fatal}
	return &loop.Group{Log: zap.New(core), Classify: func(err error) loop.Failure { return classes[err] }}, logs
}

// failFor runs a loop that fails until an outage is over, and returns the pauses between its attempts.
// The loop then stops, so that it keeps its problem.
func failFor(t *testing.T, l *loop.Loop, outage time.Duration, failure error) (pauses []time.Duration) {
	t.Helper()
	start := time.Now()
	previous := start
	err := l.Run(t.Context(), loop.Schedule{}, func(context.Context, bool) (loop.Next, error) {
		pauses, previous = append(pauses, time.Since(previous)), time.Now()
		if time.Since(start) < outage {
			return loop.Next{}, failure
		}
		return loop.Stop(), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return pauses[1:]
}

func TestFaultALongOutageHasCappedBackOffAndFewLogLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, logs := newGroup()
		l := g.Loop("loader")
		pauses := failFor(t, l, 10*time.Minute, errAway)
		if pauses[0] > 200*time.Millisecond || slices.Max(pauses) > 3*time.Second || slices.Min(pauses[10:]) < time.Second {
			t.Errorf("want pauses that start short and settle between 1 and 3 s, got %v", pauses)
		}
		if lines := logs.Len(); lines < 10 || lines > 21 {
			t.Errorf("%d log lines in ten minutes, want one or two a minute", lines)
		}
		if got := fmt.Sprint(g.Problems()); got != "[loader: the broker is away]" {
			t.Errorf("until the loop has worked, the problems are %s", got)
		}
		for range 2 {
			if err := l.Retry(t.Context(), func(context.Context) error { return nil }); err != nil {
				t.Fatal(err)
			}
		}
		if len(g.Problems()) > 0 || logs.FilterMessage("working again").Len() != 1 {
			t.Errorf("afterwards the problems are %v, and the log has %v", g.Problems(), logs.All())
		}
		if pause := failFor(t, l, time.Nanosecond, errAway)[0]; pause > 200*time.Millisecond {
			t.Errorf("the next outage starts with a pause of %s", pause)
		}
	})
}

func TestAProblemThatComesAndGoesDoesNotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, logs := newGroup()
		l := g.Loop("loader")
		for start := time.Now(); time.Since(start) < time.Minute; l.Working() {
			failFor(t, l, time.Nanosecond, errAway)
		}
		if lines := logs.Len(); lines < 2 || lines > 8 {
			t.Errorf("%d log lines in a minute, want a few", lines)
		}
	})
}

func TestWhatNoRetryCanFixEndsTheLoop(t *testing.T) {
	for _, failure := range []error{errFatal, errBadSetup} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			g, _ := newGroup()
			err := g.Loop("loader").Retry(ctx, func(context.Context) error { return failure })
			if !errors.Is(err, failure) {
				t.Errorf("%v: got %v", failure, err)
			}
		})
	}
}

func TestABadLoginIsRetriedSlowlyOnceItHasWorkedOrIfTheGroupSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		worked, _ := newGroup()
		worked.Loop("loader").Working()
		reloaded, _ := newGroup()
		reloaded.RetrySetup = true
		for _, g := range []*loop.Group{worked, reloaded} {
			if pauses := failFor(t, g.Loop("loader"), time.Minute, errBadSetup); len(pauses) != 2 {
				t.Errorf("want two retries a minute, got the pauses %v", pauses)
			}
		}
	})
}

func TestAStopEndsThePauseAndIsNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		g, _ := newGroup()
		start := time.Now()
		err := g.Loop("loader").Retry(ctx, func(context.Context) error { return errAway })
		if err != nil || time.Since(start) != time.Minute {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

// In every case the signal is sent at 12 s and the loop upstream ends at 25 s, on a fake clock.
func TestWhenPassesRun(t *testing.T) {
	const poll = 10 * time.Second
	idle, again := loop.Idle(poll), loop.Again(poll)
	for name, c := range map[string]struct {
		lastOnly bool
		takes    time.Duration
		results  []loop.Next // the loop is idle after these results
		want     string
	}{
		"idle":                      {want: "0s 10s 12s 22s 25s:last"},
		"events during a pass":      {takes: 13 * time.Second, want: "0s 13s 26s:last"},
		"work left ignores signals": {results: []loop.Next{again, again}, want: "0s 10s 20s 25s:last"},
		"last only":                 {lastOnly: true, want: "25s:last"},
		"work left after the last":  {lastOnly: true, results: []loop.Next{again}, want: "25s:last 35s:last"},
		"stopped":                   {results: []loop.Next{idle, loop.Stop()}, want: "0s 10s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var wake loop.Signal
			upstream := make(chan struct{})
			defer time.AfterFunc(12*time.Second, wake.Send).Stop()
			defer time.AfterFunc(25*time.Second, func() { close(upstream) }).Stop()
			g, _ := newGroup()
			start := time.Now()
			var passes []string
			schedule := loop.Schedule{Wake: &wake, Upstream: upstream, LastOnly: c.lastOnly}
			err := g.Loop(name).Run(t.Context(), schedule, func(ctx context.Context, last bool) (loop.Next, error) {
				n := len(passes)
				passes = append(passes, time.Since(start).String())
				if last {
					passes[n] += ":last"
				}
				loop.Sleep(ctx, c.takes)
				if n < len(c.results) {
					return c.results[n], nil
				}
				return idle, nil
			})
			if got := strings.Join(passes, " "); err != nil || got != c.want {
				t.Errorf("%s: passes at %s, error %v; want %s", name, got, err, c.want)
			}
		})
	}
}

func TestAThrottledLogRepeatsEachMessageOncePerInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		log := loop.Throttled(zap.New(core), time.Minute)
		for range 90 {
			log.Warn("locked")
			log.Error("failed")
			loop.Sleep(t.Context(), time.Second)
		}
		if logs.FilterMessage("locked").Len() != 2 || logs.FilterMessage("failed").Len() != 2 {
			t.Errorf("in 90 s the log has %v", logs.All())
		}
	})
}
