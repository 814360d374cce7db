package e2e

import (
	"math/rand/v2"
	"strconv"
	"syscall"
	"testing"
	"time"
)

func TestNothingIsAcknowledgedBeforeTheCommit(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("BUCKET_SIZE=100")
		gateway := s.loadingGateway()
		lock := s.blockCommits()

		s.publish("sales", sales(100)...)
		s.awaitHandedOut("sales", 100)
		if s.isPostgres() {
			s.await("SELECT ("+lockWaiters+") > 0", "true")
		}
		// The gateway tries to commit until it gives up. Once it has exited, no acknowledgement can still be on its way.
		gateway.signal(syscall.SIGTERM)
		s.eventually("the gateway exits", gateway.hasExited)
		gateway.expectOutput("messages stay queued")
		s.expectQueued(100)
		if floor := s.consumer("sales").AckFloor.Stream; floor != 0 {
			s.t.Errorf("before the commit, messages up to %d are acknowledged", floor)
		}
		s.expect("SELECT message_count FROM ctrl_feed", "0")

		s.must(lock.Rollback())
		s.run("run", "--drain")
		s.expect("SELECT DISTINCT status FROM ctrl_bucket WHERE status <> 'loading'", "deleted")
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
