package service_test

import (
	"database/sql"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/service"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/heartbeat"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/sqlite"
	"github.com/bucketgate/bucketgate/sink/status/alerting"
)

func TestAnOlderLookDoesNotResolveAnotherGatewaysAlert(t *testing.T) {
	ctx, w := t.Context(), newWorld(t, queue{})
	store := w.open(sqlite.Database)
	defer store.Close()
	must(t, migrate.Prepare(ctx, store))
	prompt, err := migrate.Register(ctx, store, w.feed)
	must(t, err)
	db, err := sql.Open("sqlite", w.path)
	must(t, err)
	defer db.Close()

	brake := sync.OnceFunc(func() {
		_, err := db.ExecContext(ctx, `INSERT INTO ctrl_action (feed, action_no, in_force, verb, deliverer, setting, acted_by, reason, acted_at)
			VALUES ('pay', 1, 1, 'brake', '', '', '', '', '2026-03-01 12:00:00')`)
		must(t, err)
		_, err = alerting.Update(ctx, prompt, 0)
		must(t, err)
	})
	slowStore := w.open(rig.Interrupted(sqlite.Database, func(statement string) bool {
		if strings.Contains(statement, "FROM ctrl_alert") {
			brake()
		}
		return true
	}))
	defer slowStore.Close()
	slow, err := control.OpenFeed(ctx, slowStore, "pay")
	must(t, err)
	_, err = alerting.Update(ctx, slow, 0)
	must(t, err)

	var states string
	must(t, db.QueryRowContext(ctx, "SELECT group_concat(body ->> 'state') FROM ctrl_notification").Scan(&states))
	if states != "firing" {
		t.Errorf("the notifications are %s, want only firing", states)
	}
}

func TestAnIdleFeedLooksForAlertsOncePerHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, queue{})
		_, src := mqSource(t)
		var polls atomic.Int64
		store := w.open(rig.Interrupted(sqlite.Database, func(statement string) bool {
			if strings.Contains(statement, "FROM ctrl_alert") || strings.Contains(statement, "FROM ctrl_channel") {
				polls.Add(1)
			}
			return true
		}))
		w.run(service.Config{Settings: settings(), Store: store}, src)
		time.Sleep(heartbeat.Interval / 2)
		polls.Store(0)
		time.Sleep(10 * heartbeat.Interval)
		if got := polls.Load(); got != 30 {
			t.Errorf("%d reads in 10 heartbeats, want one each of the alerts, of missed changes and of the log's channel", got)
		}
	})
}

func TestAnIdleDelivererLooksLessOftenUntilABucketComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, settings := newWorld(t, queue{}), settings()
		settings.BucketSize = 1
		manager, src := mqSource(t)
		var polls atomic.Int64
		store := w.open(rig.Interrupted(sqlite.Database, func(statement string) bool {
			if strings.Contains(statement, "WHERE deliverer_id = ? AND status = 'waiting'") {
				polls.Add(1)
			}
			return true
		}))
		w.run(service.Config{Settings: settings, Store: store}, src)
		expectAfter := func(wait time.Duration, perSecond int64) {
			t.Helper()
			time.Sleep(wait + time.Millisecond)
			polls.Store(0)
			time.Sleep(time.Second)
			if got := polls.Load(); got != perSecond*int64(len(w.feed.Deliverers)) {
				t.Errorf("%d polls in a second, want %d for each deliverer", got, perSecond)
			}
		}
		expectAfter(35*time.Second, 1)
		manager.Put("PAY", manager.Text(`{"id":1,"at":"2026-03-01T12:00:00Z"}`))
		expectAfter(time.Second, 4)
	})
}
