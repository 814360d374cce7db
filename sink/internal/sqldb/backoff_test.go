package sqldb

import (
	"testing"
	"time"
)

func TestBackoff(t *testing.T) {
	plain := Backoff{First: time.Second, Max: 15 * time.Second}
	for attempt, seconds := range map[int64]time.Duration{0: 1, 1: 1, 2: 2, 4: 8, 5: 15, 1 << 40: 15} {
		if got := plain.Delay(attempt); got != seconds*time.Second {
			t.Errorf("attempt %d: got %s, want %s", attempt, got, seconds*time.Second)
		}
	}

	jittered := Backoff{First: time.Second, Max: time.Minute, factor: 3, jitter: 0.5}
	seen := map[time.Duration]bool{}
	for range 100 {
		delay := jittered.Delay(2)
		if delay < 1500*time.Millisecond || delay > 4500*time.Millisecond {
			t.Fatalf("got %s, want 3s give or take half", delay)
		}
		seen[delay] = true
	}
	if len(seen) == 1 {
		t.Error("the jitter varied nothing")
	}
}
