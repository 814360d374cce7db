package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestRejectsAreMendedByAReplay(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.useFeed(fmt.Sprintf(takingsFeed, "{path: '*.csv'}", "int"))
		s.load("takings", s.write("a.csv", "amount;till\n5;T0\n9007199254740993;T1\n9223372036854775807;T2\n9223372036854775808;T3\n1;\x1b[2J long name\n"))
		list := s.start("rejects", "list", "takings").wait(0)
		list.expectOutput(`3 rejects: column "amount"`, `1 reject: column "till"`, "a.csv:5", `1;\u001b[2J`)

		s.useFeed(fmt.Sprintf(takingsFeed, "{path: '*.csv'}", "bigint"))
		s.start("rejects", "replay", "takings").wait(0).expectOutput("4 messages = 2 loaded + 2 rejected")
		s.start("rejects", "replay", "takings").wait(0).expectOutput("2 messages = 0 loaded + 2 rejected")
		s.expect("SELECT till, amount FROM fact_taking ORDER BY till", "T0 5, T1 9007199254740993, T2 9223372036854775807")
		s.expect("SELECT COUNT(*) FROM ctrl_reject WHERE origin LIKE '%a.csv:5' AND reason LIKE '%bigint%'", "1")
		s.start("verify").wait(0).expectOutput("5 messages = 3 loaded + 2 rejected")
	})
}

func TestKilledAndRivalReplaysLoadEachRejectOnce(t *testing.T) {
	const rejects = 6000
	onEachDatabase(t, func(s *site) {
		var rows strings.Builder
		for i := range rejects {
			fmt.Fprintf(&rows, "T1,%d\n", 1<<40+i)
		}
		s.useFeed(fmt.Sprintf(takingsFeed, "{path: '*.csv'}", "int"))
		s.load("takings", s.write("a.csv", "till,amount\n"+rows.String()))

		s.useFeed(fmt.Sprintf(takingsFeed, "{path: '*.csv'}", "bigint"))
		s.set("BUCKET_SIZE=5")
		s.killMidway(3, "rejects", "replay", "takings")
		s.expect("SELECT message_count FROM ctrl_feed WHERE loaded_count > 0 AND reject_count > 0", fmt.Sprint(rejects))
		s.set("BUCKET_SIZE=500")
		first, second := s.start("rejects", "replay", "takings"), s.start("rejects", "replay", "takings")
		first.wait(0)
		second.wait(0)
		s.expect("SELECT COUNT(*), COUNT(DISTINCT amount) FROM fact_taking", fmt.Sprint(rejects, rejects))
		s.start("verify").wait(0).expectOutput("6,000 messages = 6,000 loaded + 0 rejected")
	})
}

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
		s.expect("SELECT sales, tips FROM tip_days", "4 2")
		if status := s.run("status"); strings.Contains(status, "no column reads") {
			s.t.Errorf("tip is read now, but status says:\n%s", status)
		}
		s.run("verify")
	})
}
