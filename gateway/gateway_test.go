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

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAStopEndsWithinTenSeconds(t *testing.T) {
	for name, c := range map[string]struct {
		signals     []time.Duration
		needs, took time.Duration
		status      int
		says        string
	}{
		"gracefully":      {[]time.Duration{0}, 5 * time.Second, 5 * time.Second, 0, ""},
		"when it hangs":   {[]time.Duration{0}, time.Hour, 9 * time.Second, 1, "without an answer from the database or the queue"},
		"at a second one": {[]time.Duration{0, time.Second}, time.Hour, time.Second, 1, "second signal"},
		"despite an echo": {[]time.Duration{0, time.Millisecond}, 5 * time.Second, 5 * time.Second, 0, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			signals := make(chan os.Signal, len(c.signals))
			for _, after := range c.signals {
				time.AfterFunc(after, func() { signals <- syscall.SIGTERM })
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

func TestNoGoroutineOutlivesAGateway(t *testing.T) {
	s := newSite(t, mqsim.Config{})
	s.useCountingFeed("{nats: {stream: COUNTS, subject: counts}}")
	s.set("BUCKET_SIZE=2", "CLEAN_INTERVAL=20ms")
	before := goleak.IgnoreCurrent()
	gateway := s.start("run")
	gateway.awaitPage("/readyz", "ready")
	s.start("publish", "counts", s.file("counts.jsonl", "{}\n{}\n{}")).wait(0)
	gateway.awaitPage("/metrics", `bucketgate_deliverer_rows_total{deliverer="fact_count",feed="counts"} 2`)
	gateway.stop()
	gateway.wait(0, "the embedded NATS server is listening", "stopped")
	goleak.VerifyNone(t, before)
}
