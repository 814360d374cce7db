package e2e

import (
	"net/http"
	"testing"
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
	s.exec("ALTER TABLE fact_sales ADD CONSTRAINT unlucky CHECK (txn_id <> 13 OR current_setting('unlucky') = '')")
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

func TestAPartitionThatCannotBeDroppedHoldsNoOther(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.set("BUCKET_SIZE=10", "ROLES=loader,deliverer")
	s.publish("sales", sales(30)...)
	s.run("run", "--drain")
	s.exec("DROP TABLE stage_sales_1")
	s.exec("CREATE VIEW mine AS SELECT * FROM stage_sales_2")
	s.set("ROLES=cleaner")
	s.run("run", "--drain")
	s.expect("SELECT string_agg(status, ' ' ORDER BY bucket_id) FROM ctrl_bucket", "deleted delivered deleted")
	s.awaitStatus(1, "the partition of bucket 2 cannot be dropped")

	s.exec("DROP VIEW mine")
	s.run("run", "--drain")
	s.expectSalesOnce(30)
}

func TestVerifyFindsALostFact(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.publish("sales", sales(10)...)
		s.run("run", "--drain")
		s.exec("DELETE FROM fact_sales WHERE txn_id = 4")
		s.start("verify").wait(1).expectOutput("MISMATCH", "fact_sales")
	})
}

func TestAGatewayThatTheDatabaseRefusesSaysWhoseFaultThatIs(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.set("BUCKET_SIZE=1")
	gateway := s.gateway()
	// The gateway can now store neither a bucket nor its own problem.
	s.exec("ALTER TABLE ctrl_bucket ADD CONSTRAINT no_room CHECK (message_count IS NULL); ALTER TABLE ctrl_gateway ADD CHECK (problem = '')")
	s.publish("sales", sales(1)...)
	gateway.awaitPage("/api/status", http.StatusOK, "no_room")
	gateway.awaitPage("/api/status", http.StatusOK, `"kind":"gateway-failing","party":"database"`)
	gateway.awaitPage("/metrics", http.StatusOK, `bucketgate_findings{feed="sales",kind="gateway-failing"} 1`)
}

func TestAGatewayIsAliveBeforeItsDatabaseAndItsQueueAre(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.relayDatabase().cut()
	s.relayQueue().cut()
	gateway := s.start("run")
	gateway.awaitPage("/readyz", http.StatusServiceUnavailable, "reach the database")
	s.set("HTTP_ADDR=" + gateway.httpAddr())
	s.run("status", "--probe")
	gateway.stop()
}
