package service_test

import (
	"context"
	"database/sql"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/service"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/sinktest"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

func TestAnOlderLookDoesNotResolveAnotherGatewaysAlert(t *testing.T) {
	ctx, w := t.Context(), newWorld(t, queue{})
	store := w.open(sqlite.Database)
	defer store.Close()
	must(t, store.Prepare(ctx))
	prompt, err := store.Register(ctx, w.feed)
	must(t, err)
	db, err := sql.Open("sqlite", w.path)
	must(t, err)
	defer db.Close()

	brake := sync.OnceFunc(func() {
		_, err := db.ExecContext(ctx, `INSERT INTO ctrl_action (feed, action_no, in_force, verb, deliverer, setting, acted_by, reason, acted_at)
			VALUES ('pay', 1, 1, 'brake', '', '', '', '', '2026-03-01 12:00:00')`)
		must(t, err)
		_, err = prompt.Watch(ctx, 0)
		must(t, err)
	})
	slowStore := w.open(sinktest.Interrupted(sqlite.Database, func(statement string) bool {
		if strings.Contains(statement, "FROM ctrl_alert") {
			brake()
		}
		return true
	}))
	defer slowStore.Close()
	slow, err := slowStore.Feed(ctx, "pay")
	must(t, err)
	_, err = slow.Watch(ctx, 0)
	must(t, err)

	var states string
	must(t, db.QueryRowContext(ctx, "SELECT group_concat(body ->> 'state') FROM ctrl_notification").Scan(&states))
	if states != "firing" {
		t.Errorf("the notifications are %s, want only firing", states)
	}
}

func TestAnIdleFeedLooksForAlertsOncePerHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, manager := newWorld(t, queue{}), mqsim.New(t, mqsim.Config{Queues: []string{"PAY"}})
		src := ibmmq.New(manager.Dial, ibmmq.Options{Target: mqsim.Target}, schema.MQSource{Queue: "PAY"}, zap.NewNop())
		defer src.Close()
		var looks atomic.Int64
		store := w.open(sinktest.Interrupted(sqlite.Database, func(statement string) bool {
			if strings.Contains(statement, "FROM ctrl_alert") || strings.Contains(statement, "FROM ctrl_channel") {
				looks.Add(1)
			}
			return true
		}))
		defer store.Close()
		gateway := service.New(service.Config{
			Settings: settings(), Feeds: []*schema.Feed{w.feed}, Store: store, Log: zap.NewNop(), Sources: map[string]source.Source{"pay": src},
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
		time.Sleep(sink.HeartbeatInterval / 2)
		looks.Store(0)
		time.Sleep(10 * sink.HeartbeatInterval)
		if got := looks.Load(); got != 20 {
			t.Errorf("%d reads in 10 heartbeats, want one of the alerts and one of the log's channel in each", got)
		}
	})
}
