package e2e

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/sink/sinktest"
)

const stockFeed = `
name: stock
source: {table: {url: "%s", name: stock}}
columns:
  change: {type: text(6), from: $operation}
  change_no: {type: bigint, from: $change_no}
  id: bigint
  title: text(8)
deliver:
  fact_stock: {kind: fact, columns: [change, change_no, id, title]}
  dim_stock: {kind: dimension, key: [id], attributes: [title]}
`

// application returns a second database of the site's kind, set up by one statement. It cannot run commands.
func (s *site) application(create string) *site {
	s.t.Helper()
	file := filepath.Join(s.dir, "application.db")
	driver, url, dsn := "sqlite", "sqlite:"+file, file+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)"
	if s.isPostgres() {
		url = sinktest.PostgresURL(s.t)
		driver, dsn = "pgx", url
	}
	db, err := sql.Open(driver, dsn)
	s.must(err)
	s.t.Cleanup(func() { s.must(db.Close()) })
	app := &site{t: s.t, databaseURL: url, db: db}
	app.exec(create)
	return app
}

// stockApplication creates an application's table, and makes later commands use the feed that captures it.
func (s *site) stockApplication() *site {
	s.t.Helper()
	app := s.application("CREATE TABLE stock (id bigint PRIMARY KEY, title text)")
	s.useFeed(fmt.Sprintf(stockFeed, app.databaseURL))
	return app
}

const liveStock = "SELECT id, CAST(title AS text) FROM dim_stock WHERE id IS NOT NULL AND deleted_at IS NULL ORDER BY id"

func TestACapturedTableKeepsADimensionCurrent(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		app := s.stockApplication()
		app.exec("INSERT INTO stock VALUES (1, 'rye'), (2, 'oat'), (3, 'barley')")
		s.start("run", "--drain").wait(2).expectOutput("table stock: its changes are not captured; run `bucketgate capture install stock`")
		s.start("capture", "plan", "stock").wait(0).expectOutput("TRIGGER")
		s.start("capture", "install", "stock", "--existing-rows").wait(0).expectOutput("queued 3 existing rows")
		s.run("check")
		s.start("status").wait(1).expectOutput("the queue holds 3 messages")

		app.exec(`UPDATE stock SET title = 'z' WHERE id = 1; UPDATE stock SET title = 'a' WHERE id = 1; DELETE FROM stock WHERE id = 2;
			UPDATE stock SET id = 4 WHERE id = 3; INSERT INTO stock VALUES (5, 'buckwheat'); UPDATE stock SET title = 'spelt' WHERE id = 5`)
		s.run("run", "--drain")
		s.expect(liveStock, "1 a, 4 barley, 5 spelt")
		s.expect("SELECT id FROM dim_stock WHERE deleted_at IS NOT NULL ORDER BY id", "2, 3")

		// The insert was too long. Replayed, it keeps its place before the update.
		s.useFeed(strings.Replace(fmt.Sprintf(stockFeed, app.databaseURL), "text(8)", "text(9)", 1))
		s.run("rejects", "replay", "stock")
		s.expect("SELECT change, title FROM fact_stock WHERE id = 5 ORDER BY change_no", "insert buckwheat, update spelt")

		app.exec("INSERT INTO stock VALUES (2, 'oat')")
		s.start("capture", "remove", "stock").wait(1).expectOutput("the queue is kept for its 1 change")
		s.start("run", "--drain").wait(0).expectOutput("are gone or disabled")
		s.run("capture", "remove", "stock")
		s.expect(liveStock, app.query("SELECT id, title FROM stock ORDER BY id"))
		s.run("verify")
	})
}

func TestTheTimeBetweenTwoInstallationsIsReported(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		app := s.stockApplication()
		s.run("capture", "install", "stock")
		s.run("run", "--drain")
		s.run("capture", "remove", "stock")
		app.exec("INSERT INTO stock VALUES (1, 'rye')")
		s.run("capture", "install", "stock")
		s.start("run", "--drain").wait(0).expectOutput("removed and installed again")
		s.start("status").wait(1).expectOutput("changes of the table may be missing")

		s.run("accept-loss", "stock", "--reason", "compared by hand")
		s.run("run", "--drain")
		s.expect("SELECT COUNT(*) FROM ctrl_alert WHERE state = 'firing'", "0")
	})
}

func TestAMigrationThatLosesTheTriggersIsAProblem(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const cause = "its changes are being missed"
		app := s.stockApplication()
		s.run("capture", "install", "stock")
		gateway := s.gateway()
		app.exec("DROP TABLE stock; CREATE TABLE stock (id bigint PRIMARY KEY, title text)")
		s.awaitStatus(1, "UNHEALTHY", "unknown: changes of the table are not being captured", cause)
		gateway.awaitLog(`\[FIRING\] changes_missed .*` + cause)
		gateway.awaitPage("/metrics", http.StatusOK, `bucketgate_alerts_firing{alert="changes_missed",feed="stock"} 1`)
		s.run("capture", "install", "stock")
		s.awaitStatus(1, "unknown: changes of the table were not captured", "bucketgate accept-loss stock")
		gateway.stop() // or a check from before the installation could raise the alert again
		s.run("accept-loss", "stock", "--reason", "the table was empty")
		s.awaitStatus(0, ": healthy")
	})
}

func TestAChangeThatCommitsAfterALaterOneArrivesOnce(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	app := s.stockApplication()
	s.set("BUCKET_SIZE=1")
	s.run("capture", "install", "stock")
	gateway := s.gateway()
	a := app.begin("INSERT INTO stock VALUES (7, 'A')")
	app.exec("INSERT INTO stock VALUES (8, 'B')")
	s.await("SELECT id FROM fact_stock", "8")
	app.await("SELECT COUNT(*) FROM bg_changes_stock", "0")
	gateway.stop()
	s.gateway()
	app.exec("INSERT INTO stock VALUES (9, 'C')")
	s.await("SELECT id FROM fact_stock ORDER BY id", "8, 9")
	s.must(a.Commit())
	s.await("SELECT id FROM fact_stock ORDER BY change_no", "7, 8, 9")
	app.await("SELECT COUNT(*) FROM bg_changes_stock", "0")
	s.run("verify")
}

func TestChangesLoadedButNotDeletedAreNotLoadedAgain(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	app := s.stockApplication()
	s.run("capture", "install", "stock")
	app.exec("INSERT INTO stock SELECT n, 'a' FROM generate_series(1, 100) n")
	lock := app.begin("SELECT FROM bg_changes_stock FOR UPDATE")
	crashing := s.start("run", "--drain")
	crashing.awaitLog("bucket loaded")
	crashing.kill()
	s.must(lock.Rollback())
	app.exec("UPDATE bg_capture_stock SET read_until = now()") // instead of waiting for the lease to expire
	s.run("run", "--drain")
	s.expect("SELECT COUNT(*), COUNT(DISTINCT id) FROM fact_stock", "100 100")
	s.expect("SELECT redelivered_count FROM ctrl_feed", "100")
}

func TestGatewaysShareABusyTableThroughAFreezeAndACrash(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	app := s.stockApplication()
	s.set("BUCKET_SIZE=20", "BUCKET_MAX_AGE=50ms", "ROLES=loader")
	app.exec("INSERT INTO stock SELECT n, '0' FROM generate_series(0, 9) n")
	s.run("capture", "install", "stock", "--existing-rows")
	var writers sync.WaitGroup
	done := make(chan struct{})
	for writer := range 4 {
		writers.Go(func() {
			for i := writer; ; i += 3 {
				end := map[bool]string{false: "COMMIT", true: "ROLLBACK"}[i%7 == 0]
				_, err := app.db.ExecContext(t.Context(), fmt.Sprintf(
					"BEGIN; UPDATE stock SET title = title::int + 1 WHERE id = %d; SELECT pg_sleep(%d / 100.0); %s", i%10, i%4, end))
				select {
				case <-done:
					return
				default:
					if err != nil {
						t.Error(err)
						return
					}
				}
			}
		})
	}
	stopWriters := sync.OnceFunc(func() { close(done); writers.Wait() })
	defer stopWriters()
	// Only the lease is cut short; a frozen gateway's locks in either database are waited for.
	goesOn := func(freeLease bool) {
		from := s.query("SELECT message_count FROM ctrl_feed")
		if freeLease {
			app.exec("UPDATE bg_capture_stock SET read_until = now()")
		}
		s.await("SELECT message_count > 60 + "+from+" FROM ctrl_feed", "true")
	}
	first := s.gateway()
	second := s.gateway()
	goesOn(false)
	first.signal(syscall.SIGSTOP)
	goesOn(true)
	first.signal(syscall.SIGCONT)
	first.awaitLog("gives its entries back|failed, and will retry")
	second.kill()
	goesOn(true)
	stopWriters()
	first.stop()

	s.set("ROLES=", "BUCKET_SIZE=")
	s.run("run", "--drain")
	s.expect(liveStock, app.query("SELECT id, title FROM stock ORDER BY id"))
	s.expect("SELECT COUNT(*) FROM (SELECT title::int AS n, ROW_NUMBER() OVER (PARTITION BY id ORDER BY change_no) - 1 AS place FROM fact_stock) f WHERE n <> place", "0")
	s.run("verify")
}

func TestTheExampleNotifiesWhenOrdersAreSlow(t *testing.T) {
	t.Parallel()
	type notification struct {
		Alert, State string
		Value        float64
	}
	received := make(chan notification, 10)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var n notification
		if err := json.NewDecoder(r.Body).Decode(&n); err != nil {
			t.Error(err)
		}
		received <- n
	}))
	defer webhook.Close()
	expect := func(want notification) {
		t.Helper()
		select {
		case got := <-received:
			if got != want {
				t.Fatalf("notified of %+v, want %+v", got, want)
			}
		case <-time.After(deadline):
			t.Fatalf("not notified of %+v", want)
		}
	}

	s := postgresSite(t)
	example := s.testdata("../../../../deploy/table-postgres")
	app := s.application(s.read(filepath.Join(example, "application.sql")))
	s.variables = []string{"ORDERS_DATABASE_URL_FILE=" + s.write("url", app.databaseURL+"\n")}
	s.set("FEEDS="+filepath.Join(example, "feeds"), "NOTIFY_URL="+webhook.URL)
	s.run("capture", "install", "orders")
	s.run("schema", "apply") // a gateway is ready before it has run a setup
	gateway := s.gateway()

	app.exec(`INSERT INTO order_steps VALUES ('A', 'placed', '2026-03-02 08:00Z'), ('B', 'placed', '2026-03-02 09:00Z'),
		('A', 'packed', '2026-03-02 12:00Z'), ('A', 'shipped', '2026-03-02 18:30Z')`)
	s.await("SELECT order_no, hours FROM order_cycles", "A 10.50")
	app.exec("INSERT INTO order_steps VALUES ('B', 'shipped', '2026-03-06 09:00Z')")
	expect(notification{"slow_orders", "firing", 53.25})
	s.expect("SELECT order_no, hours FROM order_cycles ORDER BY 1", "A 10.50, B 96.00")
	app.exec("DELETE FROM order_steps WHERE order_no = 'B' AND step = 'shipped'")
	expect(notification{"slow_orders", "resolved", 10.5})
	gateway.stop()
}

func TestWorkflowSample(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("FEEDS="+s.samples("feeds/workflow.yaml")[0], "BUCKET_MAX_AGE=100ms")
		app := s.application("CREATE TABLE order_steps (id bigint PRIMARY KEY, order_no text, step text, done_at timestamp)")
		s.variables = []string{"ORDERS_DATABASE_URL=" + app.databaseURL}
		s.run("capture", "install", "workflow")
		gateway := s.gateway()
		app.exec(`INSERT INTO order_steps VALUES (1, 'A', 'placed', '2026-03-02 08:00:00'), (2, 'B', 'placed', '2026-03-02 08:00:00'),
			(3, 'C', 'placed', '2026-03-02 08:00:00')`)
		gateway.awaitLog(`too_many_open_orders`)
		app.exec("UPDATE order_steps SET step = 'shipped' WHERE id = 2")
		s.await("SELECT order_no FROM open_orders ORDER BY 1", "A, C")
		s.expect("SELECT change, step FROM fact_order_step WHERE order_no = 'B' ORDER BY bucket_id", "insert placed, update shipped")
		gateway.awaitLog(`resolved`)
		gateway.stop()
	})
}
