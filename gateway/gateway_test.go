package gateway

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAStopEndsWithinTenSeconds(t *testing.T) {
	for name, c := range map[string]struct {
		signals     int
		needs, took time.Duration
		status      int
		says        string
	}{
		"gracefully":      {1, 5 * time.Second, 5 * time.Second, 0, ""},
		"when it hangs":   {1, time.Hour, 9 * time.Second, 1, "without an answer from the database or the queue"},
		"at a second one": {2, time.Hour, 0, 1, "second signal"},
	} {
		synctest.Test(t, func(t *testing.T) {
			signals := make(chan os.Signal, c.signals)
			for range c.signals {
				signals <- syscall.SIGTERM
			}
			var stderr strings.Builder
			start := time.Now()
			status := supervise(signals, &stderr, func(ctx context.Context) int {
				<-ctx.Done()
				time.Sleep(c.needs)
				return 0
			})
			if took := time.Since(start); status != c.status || took != c.took || !strings.Contains(stderr.String(), c.says) {
				t.Errorf("%s: status %d after %s, saying %q", name, status, took, &stderr)
			}
			time.Sleep(c.needs) // the process would have ended
		})
	}
}
