package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestAFeedChangesWhileBucketsAreStaged(t *testing.T) {
	const before = `
name: tips
source: {nats: {stream: TIPS, subject: tips}}
event_time: ts
columns: {ts: timestamp, till: text(4), amount: int}
deliver:
  fact_tip: {kind: fact, columns: [amount]}
  tip_days: {kind: aggregate, every: day, measures: {sales: count}}
`
	after := strings.NewReplacer(
		"amount: int", "amount: bigint, tip: int", "[amount]", "[amount, tip], dimensions: {dim_till: {key: [till]}}", "count}", "count, tips: sum(tip)}",
	).Replace(before)
	message := func(amount int) string {
		return fmt.Sprintf(`{"ts":"2026-03-01T12:00:00Z","till":"T1","amount":%d,"tip":2}`, amount)
	}
	onEachDatabase(t, func(s *site) {
		s.useFeed(before)
		s.set("ROLES=loader", "BUCKET_SIZE=1")
		s.publish("tips", message(1), message(2), message(3))
		s.run("run", "--drain")
		s.expect("SELECT COUNT(*) FROM ctrl_bucket WHERE status = 'loaded'", "3")
		s.expect("SELECT field_name, seen_count FROM ctrl_unread", "tip 3")
		s.start("status").wait(0).expectOutput("no column reads: tip (3)")

		s.set("ROLES=")
		s.useFeed(strings.Replace(before, "text(4)", "text(2)", 1))
		s.start("run", "--drain").wait(2).expectOutput("till", "text(4)")

		s.useFeed(after)
		s.start("schema", "plan").wait(0).expectOutput(`ADD COLUMN "tip"`, `ADD COLUMN "tips"`, "dim_till")
		s.expect("SELECT feed_version FROM ctrl_feed", "1")
		s.publish("tips", message(1<<40))
		s.run("run", "--drain")
		s.expect("SELECT amount, tip, till FROM fact_tip JOIN dim_till USING (till_key) ORDER BY amount", "1 <nil> T1, 2 <nil> T1, 3 <nil> T1, 1099511627776 2 T1")
		s.expect("SELECT sales, tips FROM tip_days", "4 <nil>") // the first three tips were never read
		if status := s.run("status"); strings.Contains(status, "no column reads") {
			s.t.Errorf("tip is read now, but status says:\n%s", status)
		}
		s.run("verify")
	})
}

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

func TestDeliverersChangeBesideRunningGateways(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		original := s.salesFeed()
		s.set("BUCKET_MAX_AGE=100ms", "FEEDS="+s.write("feed.yaml", original))
		gateways := []*process{s.gateway(), s.gateway()}
		version, batches := 1, slices.Collect(slices.Chunk(sales(80), 20))
		change := func(deliverer string) {
			s.write("feed.yaml", original+deliverer)
			gateways[0].signal(syscall.SIGHUP)
			version++
			s.await("SELECT feed_version FROM ctrl_feed", fmt.Sprint(version))
		}
		const counts = "SELECT (SELECT COUNT(*) FROM fact_sales), (SELECT COUNT(*) FROM fact_copy), (SELECT SUM(sales) FROM terminal_hours)"

		change("  fact_copy: {kind: fact, columns: [txn_id]}\n")
		s.publish("sales", batches[0]...)
		s.await(counts, "20 20 20")

		s.run("pause", "sales", "fact_copy")
		s.publish("sales", batches[1]...)
		s.await(counts, "40 20 20")

		change("  fact_copy: {kind: fact, priority: 3, columns: [txn_id]}\n")
		s.publish("sales", batches[2]...)
		s.await(counts, "60 20 60")
		s.expect("SELECT SUM(message_count) FROM ctrl_bucket WHERE status = 'delivering'", "40")

		change("")
		gateways[0].stop() // the gateway that got no signal has followed the stored versions
		s.publish("sales", batches[3]...)
		s.await(counts, "80 20 80")
		s.await("SELECT DISTINCT status FROM ctrl_bucket WHERE message_count > 0", "deleted")
		s.expectSalesOnce(80)
	})
}
