package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

func TestABacklogWithoutAGatewayIsUnhealthy(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.run("run", "--drain")
	s.run("status")
	s.publish("sales", sales(3)...)
	s.start("status").wait(1).expectOutput("holds 3 messages, and no gateway is loading them")
	s.run("run", "--drain")
	s.run("status")
}

func TestAStalledDelivererIsUnhealthy(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.set("BUCKET_SIZE=10", "ROLES=loader")
	loader := s.gateway()
	s.publish("sales", sales(20)...)
	s.await("SELECT message_count FROM ctrl_feed", "20")
	s.exec("UPDATE ctrl_bucket SET ended_at = ended_at - INTERVAL '1 hour'")
	loader.awaitUnhealthy("deliverer fact_sales has 2 buckets waiting, and no gateway has the deliverer role")

	lock := s.begin("UPDATE ctrl_deliverer SET row_count = row_count")
	s.set("ROLES=deliverer")
	deliverer := s.start("run")
	deliverer.awaitUnhealthy("deliverer fact_sales has 2 buckets waiting, and has delivered none for 1h")

	s.must(lock.Rollback())
	s.await("SELECT SUM(sales) FROM terminal_hours", "20")
	loader.awaitHealthy()
	deliverer.awaitHealthy()
}

func TestAFailingDeliveryHoldsOnlyItsOwnBucket(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.set("BUCKET_SIZE=10")
	gateway := s.gateway()
	s.exec("ALTER TABLE fact_sales ADD CONSTRAINT unlucky CHECK (txn_id <> 13)")
	s.publish("sales", sales(30)...)
	s.await("SELECT status = 'deleted' FROM ctrl_bucket ORDER BY bucket_id", "true, false, true")
	gateway.awaitUnhealthy("fact_sales fails on bucket 2")
	s.start("run", "--drain").wait(1).expectOutput("deliver bucket 2 to fact_sales", "unlucky")
	s.start("status").wait(1).expectOutput("unlucky")
	s.expect("SELECT (SELECT COUNT(*) FROM stage_sales), (SELECT SUM(sales) FROM terminal_hours)", "10 20")

	s.exec("ALTER TABLE fact_sales DROP CONSTRAINT unlucky")
	s.await("SELECT DISTINCT status FROM ctrl_bucket", "deleted")
	gateway.awaitHealthy()
	s.expectSalesOnce(30)
}

func TestForeignRowsInStagingAreReportedAndKept(t *testing.T) {
	t.Parallel()
	for when, roles := range map[string]string{"before delivery": "loader", "after delivery": "loader,deliverer"} {
		t.Run(when, func(t *testing.T) {
			onEachDatabase(t, func(s *site) {
				s.set("ROLES=" + roles)
				s.publish("sales", sales(10)...)
				s.run("run", "--drain")
				s.exec("CREATE TABLE stray AS SELECT * FROM stage_sales_1 WHERE txn_id = 1; UPDATE stray SET txn_id = 99")
				s.exec("INSERT INTO stage_sales_1 SELECT * FROM stray")

				const cause = "somebody else has added 1"
				s.start("verify").wait(1).expectOutput(cause)
				s.set("ROLES=")
				gateway := s.start("run")
				gateway.awaitUnhealthy(cause)
				gateway.awaitLog(cause)
				s.expect("SELECT COUNT(*) FROM stage_sales_1", "11")

				s.exec("DELETE FROM stage_sales_1 WHERE txn_id = 99")
				s.await("SELECT status FROM ctrl_bucket", "deleted")
				gateway.awaitHealthy()
				s.expectSalesOnce(10)
			})
		})
	}
}

func TestInputBeyondALimitIsOneReject(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useNATS(&server.Options{MaxPayload: 20 << 20})
	feed := func(columns int) (yaml string) {
		for i := range columns - 1 {
			yaml += fmt.Sprintf("  c%d: int\n", i)
		}
		return "name: wide\nsource: {nats: {stream: WIDE, subject: wide}}\nformat: json\nrows: l\ncolumns:\n  note: text(2000000)\n" + yaml
	}
	s.useFeed(feed(1001))
	s.start("check").wait(2).expectOutput("1000")

	s.useFeed(feed(2))
	message := func(noteBytes, lines int) string {
		return `{"note":"` + strings.Repeat("x", noteBytes) + `","l":[{}` + strings.Repeat(",{}", lines-1) + "]}"
	}
	nested := `{"x":` + strings.Repeat("[", 500_000)
	s.publish("wide", message(1, 1), message(16<<20, 1), nested, message(1, 100_001), message(1<<20, 65), message(1, 2))
	s.run("run", "--drain")
	s.expect("SELECT loaded_count, row_count, reject_count FROM ctrl_feed", "2 3 4")
	for _, limit := range []string{"16MiB", "100 levels", "100000 lines", "64MiB"} {
		s.expect("SELECT COUNT(*) FROM ctrl_reject WHERE reason LIKE '%limit of "+limit+"%'", "1")
	}
	s.run("verify")
}
