package e2e

import (
	"strings"
	"testing"
)

const (
	intakeStops = "intake stops"
	alertState  = "SELECT state FROM ctrl_alert WHERE name = "
	factCount   = "SELECT COUNT(*) FROM fact_sales"
)

func TestAPauseReachesEveryGatewayAndOutlastsThem(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		all := sales(30)
		first := s.fillingGateway(0)
		second := s.gateway()
		s.publish("sales", all[:10]...)
		s.awaitHandedOut("sales", 10)
		s.start("pause", "sales", "--reason", "till test").wait(0).expectOutput("intake is paused in every gateway")
		first.awaitLog(intakeStops)
		second.awaitLog(intakeStops)
		s.await(factCount, "10") // the messages from the open buckets
		s.awaitHandedOut("sales", 0)
		first.stop()
		second.kill()

		s.publish("sales", all[10:]...)
		s.set("BUCKET_SIZE=10")
		third := s.gateway()
		third.awaitLog(intakeStops)
		s.awaitStatus(0, ": healthy", "intake was paused by", "till test", "`bucketgate resume sales`")
		s.start("run", "--drain").wait(1).expectOutput("intake was paused by", "till test")
		s.start("load", "sales", s.write("more.jsonl", all[0]+"\n")).wait(1).expectOutput("intake was paused by")
		s.start("pause", "sales").wait(0).expectOutput("was paused already")
		s.expectQueued(20)

		s.run("set", "sales", "bucket-size", "5", "--reason", "gently")
		s.run("resume", "sales")
		s.await("SELECT SUM(sales) FROM terminal_hours", "30")
		s.expectSalesOnce(30)
		s.expect("SELECT verb, setting, reason FROM ctrl_action WHERE acted_by LIKE '_%@%' ORDER BY action_no",
			"pause  till test, set bucket-size 5 gently, resume  ")
	})
}

func TestADrainSaysWhichDelivererIsPaused(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.start("pause", "sales").wait(1)
	s.run("schema", "apply")
	s.start("pause", "sales", "fact_sale").wait(2).expectOutput("no such deliverer", "fact_sales, terminal_hours")
	s.start("pause", "sale").wait(2).expectOutput("did you mean sales")
	s.run("pause", "sales", "fact_sales")
	s.run("pause", "sales")
	s.run("run", "--drain") // neither holds anything back yet
	s.start("resume", "sales").wait(0).expectOutput("intake is resumed", "deliverer fact_sales was paused")

	s.publish("sales", sales(10)...)
	s.start("run", "--drain").wait(1).expectOutput("deliverer fact_sales was paused", "`bucketgate resume sales fact_sales`")
	s.exec("UPDATE ctrl_bucket SET ended_at = '2020-01-01 00:00:00'")
	s.start("status").wait(0).expectOutput("deliverer fact_sales was paused")
	s.expect(factCount, "0")
	s.run("resume", "sales", "fact_sales")
	s.run("run", "--drain")
	s.expectSalesOnce(10)
}

func TestABadReleaseCannotEmptyTheQueueIntoTheRejects(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const cause = "most messages are rejects"
		s.set("BRAKE_REJECTS=50")
		s.useEditedSales("terminal: text(16)", "terminal: text(1)")
		s.publish("sales", sales(400)...)
		s.start("run", "--drain").wait(1).expectOutput(cause, "`bucketgate resume sales`", "[FIRING] reject_brake")
		s.expect("SELECT message_count, reject_count, closed_by FROM ctrl_bucket", "50 50 rejects")
		s.expect(alertState+"'reject_brake'", "firing")
		s.expectQueued(350)

		s.useEditedSales()
		s.set("BUCKET_SIZE=50")
		gateway := s.start("run")
		s.awaitStatus(1, "UNHEALTHY", cause)
		s.run("rejects", "replay", "sales")
		s.await(factCount, "50")
		s.expectQueued(350)

		s.run("resume", "sales")
		s.await("SELECT SUM(sales) FROM terminal_hours", "400")
		gateway.awaitHealthy()
		s.await(alertState+"'reject_brake'", "resolved")
		s.expectSalesOnce(400)
	})
}

func TestIntakeWaitsWhileStagingIsPastItsCap(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const cause = "intake waits, because staging holds"
		s.set("BRAKE_STAGING=4KiB", "BUCKET_SIZE=20", "ROLES=loader")
		s.publish("sales", sales(200)...)
		s.start("run", "--drain").wait(1).expectOutput(cause, "BUCKETGATE_BRAKE_STAGING")
		staged := s.stagedRows("sales")
		if staged < 20 || staged > 80 {
			s.t.Errorf("%d rows are staged, want from one to four buckets", staged)
		}
		loader := s.start("run")
		s.awaitStatus(1, "UNHEALTHY", cause)
		s.expect(alertState+"'staging_brake'", "firing")
		s.expectQueued(200 - staged)

		s.set("ROLES=deliverer,cleaner")
		s.start("run")
		s.await("SELECT SUM(sales) FROM terminal_hours", "200")
		loader.awaitHealthy()
		s.expectSalesOnce(200)
	})
}

func TestALoadMakesItsOwnRoomInStaging(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("BRAKE_STAGING=4KiB", "BUCKET_SIZE=20", "CLEAN_INTERVAL=1h")
	load := s.start("load", "sales", s.write("sales.jsonl", strings.Join(sales(200), "\n")+"\n")).wait(0)
	load.expectOutput(intakeStops, "200 messages = 200 loaded")
	s.expect("SELECT COUNT(*), COUNT(DISTINCT txn_id) FROM fact_sales", "200 200")
	s.run("verify")
}
