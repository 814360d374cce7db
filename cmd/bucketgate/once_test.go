package main

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestNothingIsAcknowledgedBeforeTheCommit(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("BUCKET_SIZE=100")
		s.loadingGateway()
		lock := s.blockCommits()

		s.publish("sales", sales(100)...)
		s.awaitHandedOut("sales", 100)
		if s.isPostgres() {
			s.await("SELECT ("+lockWaiters+") > 0", "true")
		}
		time.Sleep(500 * time.Millisecond) // for an acknowledgement that should not come
		if c := s.consumer("sales"); c.NumAckPending+int(c.NumPending) != 100 || c.AckFloor.Stream != 0 {
			s.t.Errorf("before the commit, %d messages are unacknowledged and the floor is %d; want 100 and 0", c.NumAckPending, c.AckFloor.Stream)
		}
		s.expect("SELECT message_count FROM ctrl_feed", "0")

		s.must(lock.Rollback())
		s.await("SELECT DISTINCT status FROM ctrl_bucket WHERE status <> 'loading'", "deleted")
		s.expectSalesOnce(100)
	})
}

func TestKillsLoseAndRepeatNothing(t *testing.T) {
	const kills, backlog = 20, 40_000
	onEachDatabase(t, func(s *site) {
		random := rand.New(rand.NewPCG(20, 9)) //nolint:gosec // seeded, so that a failure can be rerun
		s.set("BUCKET_SIZE=100", "NATS_ACK_WAIT=2s", "CLEAN_INTERVAL=20ms")
		s.publish("sales", sales(backlog)...)
		for kill := range kills {
			// Counting from a line of the log puts the kill amid the work, however fast the machine is.
			gateway := s.start("run")
			if kill%4 == 0 {
				gateway.awaitLog("starting")
			} else {
				gateway.awaitLog("bucket loaded")
			}
			time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
			gateway.kill()
			if kill > 0 && s.query("SELECT message_count FROM ctrl_feed") == strconv.Itoa(backlog) {
				s.t.Fatalf("the backlog was used up by kill %d", kill+1)
			}
		}
		s.t.Log("loaded by the last kill:", s.query("SELECT message_count FROM ctrl_feed"))
		s.set("BUCKET_SIZE=")
		s.run("run", "--drain")
		s.t.Log("redeliveries caught:", s.query("SELECT redelivered_count FROM ctrl_feed"))
		s.expectSalesOnce(backlog)
		s.expectStaged("sales", 0)
	})
}

func TestFaultStopCommitsTheOpenBucket(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		gateway := s.fillingGateway(37)
		s.expect("SELECT message_count FROM ctrl_feed", "0")
		gateway.stop()
		s.expect("SELECT row_count FROM ctrl_bucket", "37")
		s.awaitHandedOut("sales", 0)
		s.run("run", "--drain")
		s.expect("SELECT redelivered_count FROM ctrl_feed", "0")
		s.expectSalesOnce(37)
	})
}

func TestFaultStopWithTheDatabaseAwayLeavesMessagesQueued(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	database := s.relayDatabase()
	gateway := s.fillingGateway(37)
	database.cut()
	gateway.stop()
	s.expectQueued(37)
	s.expect("SELECT message_count FROM ctrl_feed", "0")
	database.mend(t.Context())
	s.run("run", "--drain")
	s.expectSalesOnce(37)
}

func TestASecondSignalStopsAtOnce(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	gateway := s.fillingGateway(37)
	lock := s.blockCommits()
	s.eventually("the gateway exits", func() bool { return gateway.cmd.Process.Signal(syscall.SIGTERM) != nil })
	gateway.wait(1).expectOutput("second signal")
	s.must(lock.Rollback())
	s.run("run", "--drain")
	s.expectSalesOnce(37)
}

func TestAnOutageIsShownAndWaitedOut(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	database := s.relayDatabase()
	s.set("BUCKET_SIZE=100")
	gateway := s.gateway()
	database.cut()
	s.publish("sales", sales(500)...)

	gateway.awaitPage("/readyz", http.StatusServiceUnavailable, "feed sales")
	gateway.awaitPage("/healthz", http.StatusOK, "ok")
	metrics := gateway.awaitPage("/metrics", http.StatusOK, "bucketgate_database_up 0")
	if !strings.Contains(metrics, `bucketgate_queue_up{feed="sales"} 1`) || strings.Contains(metrics, "bucketgate_messages_total") {
		t.Errorf("want the queue's metrics and none of the ledger's:\n%s", metrics)
	}
	s.start("status").wait(1).expectOutput("BUCKETGATE_DATABASE_URL", "NATS stream SALES")

	database.mend(t.Context())
	s.await("SELECT SUM(sales) FROM terminal_hours", "500")
	gateway.awaitPage("/readyz", http.StatusOK, "ready")
	s.expect("SELECT COUNT(*) FROM ctrl_reject", "0")
	s.expectSalesOnce(500)
}
