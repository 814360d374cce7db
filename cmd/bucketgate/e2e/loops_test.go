package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
)

func TestEachRoleDoesOnlyItsOwnWork(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.publish("sales", sales(100)...)
		for _, step := range []struct{ role, status, facts string }{{"loader", "loaded", "0"}, {"deliverer", "delivered", "100"}, {"cleaner", "deleted", "100"}} {
			s.set("ROLES=" + step.role)
			s.run("run", "--drain")
			s.expect("SELECT status FROM ctrl_bucket", step.status)
			s.expect("SELECT COUNT(*) FROM fact_sales", step.facts)
		}
	})
}

func TestRolesRunSideBySideInProcesses(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("BUCKET_SIZE=100", "BUCKET_MAX_AGE=200ms")
		var gateways []*process
		for _, role := range []string{"loader", "loader", "deliverer", "cleaner"} {
			s.set("ROLES=" + role)
			gateways = append(gateways, s.start("run")) // all at once, so that they race to create the tables
		}
		for _, gateway := range gateways {
			gateway.awaitPage("/readyz", http.StatusOK, "ready")
		}
		s.publish("sales", sales(1000)...)
		s.await("SELECT SUM(row_count) FROM ctrl_bucket WHERE status = 'deleted'", "1000")
		for _, gateway := range gateways {
			gateway.stop()
		}
		s.expectSalesOnce(1000)
	})
}

func TestSeveralFeedsInOneProcess(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("FEEDS="+s.testdata("feeds"), "BUCKET_SIZE=40")
		s.publish("sales", sales(100)...)
		s.publish("visits", `{"door":"north"}`, `{"door":"south"}`, `{"door":"north"}`)
		s.start("run", "--drain").wait(0).expectOutput("BUCKETGATE_BUCKET_SIZE=40 has no effect")
		s.expect("SELECT feed, row_count FROM ctrl_bucket ORDER BY feed, bucket_id", "sales 40, sales 40, sales 20, visits 2, visits 1")
		s.expect("SELECT door FROM fact_visit ORDER BY door", "north, north, south")
		s.expectSalesOnce(100)
	})
}

func TestDeliverersCapsTheDeliveriesAtOnce(t *testing.T) {
	t.Parallel()
	const tablesWaitedFor = `SELECT COUNT(DISTINCT relname) FROM pg_locks JOIN pg_class ON pg_class.oid = relation
		WHERE NOT granted AND relname IN ('a', 'b', 'c', 'fact_sales')
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
	for _, limit := range []int{1, 3} {
		t.Run(strconv.Itoa(limit), func(t *testing.T) {
			t.Parallel()
			s := postgresSite(t)
			s.useEditedSales("deliver:\n", "deliver:\n  a: {kind: fact}\n  b: {kind: fact}\n  c: {kind: fact}\n")
			s.set(fmt.Sprint("DELIVERERS=", limit), "BUCKET_SIZE=10")
			s.gateway()
			lock := s.begin("LOCK TABLE a, b, c, fact_sales")

			// Each bucket wakes every deliverer, so one too many would have several loads' time to start.
			messages := sales(40)
			for sent := 10; sent <= len(messages); sent += 10 {
				s.publish("sales", messages[sent-10:sent]...)
				s.await("SELECT message_count FROM ctrl_feed", strconv.Itoa(sent))
				s.await(fmt.Sprintf("SELECT (%s) >= %d", tablesWaitedFor, limit), "true")
				s.expect(fmt.Sprintf("SELECT (%s) <= %d", tablesWaitedFor, limit), "true")
			}
			s.must(lock.Rollback())
			s.await("SELECT DISTINCT status FROM ctrl_bucket WHERE status <> 'loading'", "deleted")
			s.expectSalesOnce(len(messages))
		})
	}
}

func TestRetainKeepsDeliveredBuckets(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("RETAIN=1h", "BUCKET_SIZE=50")
		s.publish("sales", sales(100)...)
		s.run("run", "--drain")
		s.start("clean").wait(0).expectOutput("dropped 0 buckets, kept 2")
		s.expectStaged("sales", 100)
		s.set("RETAIN=1ms")
		s.start("clean").wait(0).expectOutput("dropped 2 buckets, kept 0")
		s.expectStaged("sales", 0)
	})
}
