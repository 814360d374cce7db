package service_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/service"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

// A loader that hangs has no error to show, so only the monitor can tell. The clock is fake.
func TestAQueueThatHangsIsUnhealthyUntilItAnswers(t *testing.T) {
	for want, hangs := range map[string]func(mqsim.Step) bool{
		"the queue holds 1 messages": func(step mqsim.Step) bool { return step == mqsim.Get },
		"the queue does not answer":  func(mqsim.Step) bool { return true },
	} {
		synctest.Test(t, func(t *testing.T) {
			manager := mqsim.New(t, mqsim.Config{Queues: []string{"PAY"}})
			src := ibmmq.New(manager.Dial, ibmmq.Options{Target: mqsim.Target}, schema.MQSource{Queue: "PAY"}, zap.NewNop())
			defer src.Close()
			w := newWorld(t, queue{})
			store := w.open(sqlite.Database)
			defer store.Close()
			settings := settings()
			settings.BucketMaxAge = time.Second
			gateway := service.New(service.Config{
				Settings: settings, Feeds: []*schema.Feed{w.feed}, Store: store, Log: zap.NewNop(), Sources: map[string]source.Source{"pay": src},
			})
			var running sync.WaitGroup
			defer running.Wait()
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			running.Go(func() {
				if err := gateway.Run(ctx); err != nil {
					t.Error(err)
				}
			})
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
