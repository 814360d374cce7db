package loop_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/sink"
)

var errAway = errors.New("the broker is away")

func newRetrier() (*loop.Retrier, *observer.ObservedLogs) {
	core, logs := observer.New(zap.InfoLevel)
	return loop.NewRetrier("loader", zap.New(core)), logs
}

// failFor runs a loop that fails until an outage is over, and returns the pauses between its attempts.
func failFor(t *testing.T, r *loop.Retrier, outage time.Duration, failure error) (pauses []time.Duration) {
	t.Helper()
	start := time.Now()
	last := start
	err := r.Run(t.Context(), func(context.Context) error {
		pauses, last = append(pauses, time.Since(last)), time.Now()
		if time.Since(start) < outage {
			return failure
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return pauses[1:]
}

func TestFaultALongOutageHasCappedBackOffAndFewLogLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, logs := newRetrier()
		pauses := failFor(t, r, 10*time.Minute, errAway)
		if pauses[0] > 200*time.Millisecond || slices.Max(pauses) > 3*time.Second || slices.Min(pauses[10:]) < time.Second {
			t.Errorf("want pauses that start short and settle between 1 and 3 s, got %v", pauses)
		}
		if lines := logs.Len(); lines < 10 || lines > 21 {
			t.Errorf("%d log lines in ten minutes, want one or two a minute", lines)
		}
		if got := r.Problem(); got != "loader: the broker is away" {
			t.Errorf("until the loop has worked, the problem is %q", got)
		}

		r.Working()
		r.Working()
		if r.Problem() != "" || logs.FilterMessage("working again").Len() != 1 {
			t.Errorf("afterwards the problem is %q, and the log has %v", r.Problem(), logs.All())
		}
		if pause := failFor(t, r, time.Nanosecond, errAway)[0]; pause > 200*time.Millisecond {
			t.Errorf("the next outage starts with a pause of %s", pause)
		}
	})
}

func TestAProblemThatComesAndGoesDoesNotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, logs := newRetrier()
		for start := time.Now(); time.Since(start) < time.Minute; r.Working() {
			failFor(t, r, time.Nanosecond, errAway)
		}
		if lines := logs.Len(); lines < 2 || lines > 8 {
			t.Errorf("%d log lines in a minute, want a few", lines)
		}
	})
}

func TestWhatNoRetryCanMendEndsTheLoop(t *testing.T) {
	for _, failure := range []error{
		&sink.RefusalError{Reasons: []string{"a column is gone"}}, sink.ErrFeedChanged,
		&sink.SetupError{Err: errAway}, &source.SetupError{Err: errAway},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			r, _ := newRetrier()
			if err := r.Run(ctx, func(context.Context) error { return failure }); !errors.Is(err, failure) {
				t.Errorf("%T: got %v", failure, err)
			}
		})
	}
}

func TestALoginThatOnceWorkedIsRetriedSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := newRetrier()
		r.Working()
		if pauses := failFor(t, r, time.Minute, &sink.SetupError{Err: errAway}); len(pauses) != 2 {
			t.Errorf("want two retries a minute, got the pauses %v", pauses)
		}
	})
}

func TestAStopEndsThePauseAndIsNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		r, _ := newRetrier()
		start := time.Now()
		if err := r.Run(ctx, func(context.Context) error { return errAway }); err != nil || time.Since(start) != time.Minute {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}
