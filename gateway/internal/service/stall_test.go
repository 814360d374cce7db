package service_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/base/config"
	"github.com/bucketgate/bucketgate/gateway/internal/service"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

// A loader that hangs has no error to show, so only the monitor can tell. The clock is fake.
func TestAQueueThatHangsIsUnhealthyUntilItAnswers(t *testing.T) {
	for want, hangs := range map[string]func(mqsim.Step) bool{
		"the queue holds 1 messages": func(step mqsim.Step) bool { return step == mqsim.Get },
		"the queue does not answer":  func(mqsim.Step) bool { return true },
	} {
		synctest.Test(t, func(t *testing.T) {
			w, settings := newWorld(t, queue{}), settings()
			settings.BucketMaxAge = config.Duration(time.Second)
			manager, src := mqSource(t)
			gateway := w.run(service.Config{Settings: settings, Store: w.open(sqlite.Database)}, src)
			problemsAfter := func(d time.Duration) string {
				time.Sleep(d)
				return strings.Join(gateway.Problems(), "; ")
			}

			time.Sleep(time.Second)
			answering := make(chan struct{})
			manager.Inject(func(step mqsim.Step) mq.Reason {
				if hangs(step) {
					<-answering
				}
				return 0
			})
			time.Sleep(time.Second) // until the gets under way have ended
			manager.Put("PAY", manager.Text(`{"id":1,"at":"2026-03-01T12:00:00Z"}`))
			early, late := problemsAfter(30*time.Second), problemsAfter(30*time.Second)
			close(answering)
			if after := problemsAfter(10 * time.Second); early != "" || !strings.Contains(late, want) || after != "" {
				t.Errorf("the problems are %q after 30 s, %q after 60 s and %q in the end; want only %q after 60 s", early, late, after, want)
			}
		})
	}
}
