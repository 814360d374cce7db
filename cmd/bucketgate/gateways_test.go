package main

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestARollingUpgradeLosesNoColumn(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("BUCKET_SIZE=10", "BUCKET_MAX_AGE=100ms")
		messages := sales(300)
		for i := range messages {
			messages[i] = strings.Replace(messages[i], "{", `{"tip":1,`, 1)
		}
		load := func(from, to int) {
			s.publish("sales", messages[from:to]...)
			s.await("SELECT SUM(sales) FROM terminal_hours", strconv.Itoa(to))
		}
		oldSettings := s.settings
		old := s.gateway()
		load(0, 50)

		s.useEditedSales("  qty: int\n", "  qty: int\n  tip: int\n", "qty, price]", "qty, price, tip]")
		s.set("ROLES=deliverer,cleaner") // so that each tip has to pass through a loader with the old file
		s.gateway()
		load(50, 150)
		old.awaitLog("as another gateway has stored it")
		s.awaitStatus(0, "has another feed file, and follows the stored version 2")

		old.stop()
		s.settings = oldSettings
		s.gateway().awaitLog("as another gateway has stored it")
		load(150, 300)
		s.expect("SELECT MAX(feed_version) FROM ctrl_feed_version", "2")
		s.expect("SELECT COUNT(tip), MIN(txn_id) FROM fact_sales WHERE tip = 1", "250 51")
		s.expectSalesOnce(300)
	})
}

func TestSetReachesEveryGatewayFromItsNextBucket(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("BUCKET_SIZE=1000")
		gateways := []*process{s.gateway(), s.gateway()}
		s.run("set", "sales", "bucket-size", "10")
		s.await("SELECT bucket_size FROM ctrl_gateway", "10, 10")
		const hidden = "BUCKETGATE_BUCKET_SIZE=1000 has no effect: bucketgate set says 10"
		s.start("status").wait(0).expectOutput("bucket size 10 (bucketgate set)", hidden)
		s.publish("sales", sales(300)...)
		s.await("SELECT COUNT(*) FROM ctrl_feed WHERE message_count > 280", "1") // each may hold an open bucket
		s.expect("SELECT DISTINCT row_count FROM ctrl_bucket WHERE status <> 'loading'", "10")

		s.run("set", "sales", "bucket-size", "--clear")
		s.await("SELECT bucket_size, size_origin FROM ctrl_gateway", "1000 BUCKETGATE_BUCKET_SIZE, 1000 BUCKETGATE_BUCKET_SIZE")
		if status := s.run("status"); strings.Contains(status, "no effect") {
			s.t.Errorf("a cleared size still hides the environment's:\n%s", status)
		}
		for _, gateway := range gateways {
			gateway.stop()
			gateway.expectOutput(hidden)
		}
	})
}

func TestBucketsThatCloseByAgeAreNoted(t *testing.T) {
	t.Parallel()
	const note = "buckets close by age"
	s := sqliteSite(t)
	s.set("BUCKET_SIZE=10")
	s.publish("sales", sales(10)...)
	if output := s.start("run", "--drain").wait(0).output() + s.run("status"); strings.Contains(output, note) {
		t.Errorf("a full bucket is noted:\n%s", output)
	}
	s.set("BUCKET_MAX_AGE=50ms")
	s.publish("sales", sales(1)...)
	s.gateway().awaitLog(note)
	s.awaitStatus(0, note)
}

func TestAutoChangesTheSizeUnderABacklog(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.set("BUCKET_SIZE=auto", "BUCKET_AUTO_START=100", "ROLES=loader")
	s.run("run", "--drain")
	// A trial lasts a quarter of a second, which the backlog must outlast on any machine.
	s.exec(`CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.05); RETURN NULL; END';
		CREATE TRIGGER dawdle AFTER INSERT ON ctrl_bucket FOR EACH ROW EXECUTE FUNCTION dawdle()`)
	s.publish("sales", sales(4000)...)
	s.set("ROLES=")
	s.run("run", "--drain")
	s.expect("SELECT DISTINCT row_count FROM ctrl_bucket WHERE row_count = bucket_size AND row_count <= 200 ORDER BY 1", "100, 200")
	s.expectSalesOnce(4000)
}

func TestDeliverersCapsTheDeliveriesAtOnce(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1, 3} {
		t.Run(strconv.Itoa(limit), func(t *testing.T) {
			t.Parallel()
			s := postgresSite(t)
			s.useEditedSales("deliver:\n", "deliver:\n  a: {kind: fact}\n  b: {kind: fact}\n  c: {kind: fact}\n")
			s.set(fmt.Sprint("DELIVERERS=", limit), "BUCKET_SIZE=10")
			s.gateway()
			lock := s.begin("LOCK TABLE a, b, c, fact_sales")
			s.publish("sales", sales(10)...)

			s.await("SELECT ("+lockWaiters+fmt.Sprint(") >= ", limit), "true")
			time.Sleep(500 * time.Millisecond) // for a delivery that should not start
			s.expect("SELECT ("+lockWaiters+fmt.Sprint(") <= ", limit), "true")
			s.must(lock.Rollback())
			s.await("SELECT status FROM ctrl_bucket", "deleted")
			s.expectSalesOnce(10)
		})
	}
}
