package delivering

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// PartTests are the cases for messages with several parts, and for the rows that a deliverer's filter selects.
var PartTests = rig.Tests{
	"a new filter that fails sets a message aside": failingFilter,
	"each deliverer gets its own part":             severalParts,
	"a staged bucket outlives a change of rows":    changedParts,
	"a staged bucket meets a new filter":           changedFilter,
	"a set-aside message meets a new filter":       setAsideBeforeAChange,
	"a filter cannot change in mid-send":           filterDuringSend,
	"periods follow each message's clock":          zonedPeriods,
}

const (
	oneListFeed = `
name: bills
event_time: ts
rows: lines
columns:
  ts: timestamp
  total: int
  net: {type: int, from: lines.net}
deliver:
  fact_line: {kind: fact, columns: [net]}
  fact_bill: {kind: fact, grain: message}`
	// The rows of partsFeed also have the line's number in its message, and the name of their part.
	partsFeed = `
name: bills
event_time: ts
rows: {line: lines, rebate: lines.rebates, tender: tenders}
columns:
  ts: timestamp
  total: int
  net: {type: int, from: lines.net}
  cut: {type: int, from: lines.rebates.cut}
  paid: {type: int, from: tenders.paid}
deliver:
  fact_line: {kind: fact, columns: [net]}
  fact_bill: {kind: fact, grain: message}
  fact_tender: {kind: fact, grain: tender}
  rebates: {kind: aggregate, grain: rebate, every: day, measures: {n: count, t: sum(total), l: sum(net), c: sum(cut)}}`
	billedAt = "2026-03-01 10:00:00|"
)

func bill(seq int, rows ...string) rig.Message {
	m := rig.Message{Receipt: rig.Receipt(seq)}
	for _, row := range rows {
		m.Rows = append(m.Rows, billedAt+row)
	}
	return m
}

func severalParts(s *rig.Site) {
	g := s.Start(partsFeed)
	empty := bill(3, "0|NULL|NULL|NULL|NULL|NULL")
	empty.NoLines = true
	g.Load(
		bill(1, "20|NULL|NULL|20|NULL|tender", "20|10|NULL|NULL|1|line", "20|10|1|NULL|1|rebate", "20|10|2|NULL|1|rebate",
			"20|10|NULL|NULL|2|line", "20|10|4|NULL|2|rebate"),
		bill(2, "5|5|NULL|NULL|1|line", "5|NULL|NULL|2|NULL|tender", "5|NULL|NULL|3|NULL|tender"),
		empty,
	)
	g.Finish()
	s.Expect("SELECT total FROM {fact_bill}", "20", "5", "0")
	s.Expect("SELECT net FROM {fact_line}", "10", "10", "5")
	s.Expect("SELECT total, paid FROM {fact_tender}", "20|20", "5|2", "5|3")
	s.Expect("SELECT n, t, l, c FROM {rebates}", "3|20|20|7")
}

func changedParts(s *rig.Site) {
	s.Start(oneListFeed).Load(bill(1, "3|1", "3|2"))
	g := s.Start(partsFeed)
	g.Load(bill(2, "4|4|NULL|NULL|1|line", "4|NULL|NULL|4|NULL|tender"))
	_, err := migrate.Apply(s.Ctx, g.Store, s.Parse(strings.NewReplacer("tender:", "payment:", "grain: tender", "grain: payment").Replace(partsFeed)))
	s.Refused(err, `the part "tender" is gone`)
	g.Deliver()
	s.Expect("SELECT net FROM {fact_line}", "1", "2", "4")
	s.Expect("SELECT paid FROM {fact_tender}", "4")

	g = s.Start(oneListFeed + "\n  fact_again: {kind: fact, columns: [net]}")
	g.Load(bill(3, "8|8"))
	g.Finish()
	s.Expect("SELECT net FROM {fact_again}", "1", "2", "4", "8")
	s.Expect("SELECT total FROM {fact_bill}", "3", "4", "8")
}

func changedFilter(s *rig.Site) {
	filtered := func(condition string) string {
		return strings.Replace(oneListFeed, "columns: [net]", "columns: [net], filter: '"+condition+"'", 1)
	}
	s.Start(oneListFeed).Load(bill(1, "3|1", "3|2", "3|NULL"))
	s.Start(filtered("net == 4")).Load(bill(2, "10|4", "10|6"))
	g := s.Start(filtered("net / 3 * 3 == net && net != 1 && net != 4") + `
  weeks: {kind: aggregate, grain: message, filter: total > 3, every: week, measures: {t: sum(total)}}`)
	g.Load(bill(3, "9|1", "9|8"))
	g.Finish()
	s.Expect("SELECT net FROM {fact_line}", "2", "6", "8")
	s.Expect("SELECT period_start, t FROM {weeks}", "2026-02-23 00:00:00|19")
	s.Equal("rows filtered", g.Status().Deliverers[0].Filtered, int64(4))
	g.Retract(1)
	s.Equal("rows filtered after a retraction", g.Status().Deliverers[0].Filtered, int64(2))
}

func failingFilter(s *rig.Site) {
	filtered := func(condition string) string {
		return strings.Replace(oneListFeed, "columns: [net]", "columns: [net], filter: '"+condition+"'", 1)
	}
	s.Start(oneListFeed).Load(bill(1, "1|1"), bill(2, "2|2", "2|0"), bill(3, "4|4"))
	g := s.Start(filtered("4 / net > 1"))
	g.Finish()
	s.Expect("SELECT total FROM {fact_bill}", "1", "2", "4")
	s.Expect("SELECT net FROM {fact_line}", "1")
	g.ReplaySetAside()
	s.Mentions(strings.Join(g.SetAside(), "\n"), "fact_line 1/2: filter of fact_line", "zero")

	g = s.Start(filtered("net > 0 && net < 4"))
	g.ReplaySetAside()
	s.Expect("SELECT net FROM {fact_line}", "1", "2")
	s.Equal("rows filtered", g.Status().Deliverers[0].Filtered, int64(2))
	g.Verify()
}

func setAsideBeforeAChange(s *rig.Site) {
	g := s.Start(oneListFeed)
	g.Administer("alter table fact_line add column guard int check (guard is not null or net <> 2)")
	g.Load(bill(1, "1|1"), bill(2, "5|2", "5|3"), bill(3, "4|4"))
	g.Finish()
	g.Administer("alter table fact_line drop column guard")
	g = s.Start(strings.Replace(partsFeed, "columns: [net]", "columns: [net], filter: net != 3", 1))
	g.ReplaySetAside()
	g.Verify()
	s.Expect("SELECT net FROM {fact_line}", "1", "2", "4")
	s.Equal("rows filtered", g.Status().Deliverers[0].Filtered, int64(1))
}

func filterDuringSend(s *rig.Site) {
	g := s.Start(rig.OutboundFeed)
	out := rig.Receive(g, "out")
	out.Trouble = func(row string) error {
		if row == "2" {
			return errors.New("the queue is full")
		}
		return nil
	}
	g.Load(rig.Sales(1, 3)...)
	s.Mentions(fmt.Sprint(g.DeliverNext("out").Failure), "the queue is full")
	filtered := strings.Replace(rig.OutboundFeed, "kind: publish", "kind: publish, filter: txn > 1", 1)
	_, err := migrate.Apply(s.Ctx, g.Store, s.Parse(filtered))
	s.Refused(err, "has begun to send bucket 1")
}

func zonedPeriods(s *rig.Site) {
	g := s.Start(`
name: visits
event_time: ts
timezone: Europe/Helsinki
timezone_from: place
day_starts: "04:00"
columns: {ts: timestamp, place: text(40), extra: json}
deliver:
  fact_visit: {kind: fact, partition: day, columns: [extra]}
  days: {kind: aggregate, every: day, measures: {n: count}}
  weeks: {kind: aggregate, every: week, measures: {n: count}}
  months: {kind: aggregate, every: month, measures: {n: count}}`)
	g.Send(`2026-03-02T01:59:00Z|NULL|{"a": 1}`, "2026-03-02T02:00:00Z|NULL|NULL", "2026-03-01T08:59:00Z|America/New_York|NULL")
	g.Finish()
	s.Expect("SELECT extra FROM {fact_visit} WHERE extra IS NOT NULL", `{"a":1}`)
	s.Expect("SELECT period_start, n FROM {days}", "2026-03-01 02:00:00|1", "2026-03-02 02:00:00|1", "2026-02-28 09:00:00|1")
	s.Expect("SELECT period_start, n FROM {weeks}", "2026-02-23 02:00:00|1", "2026-03-02 02:00:00|1", "2026-02-23 09:00:00|1")
	s.Expect("SELECT period_start, n FROM {months}", "2026-03-01 02:00:00|2", "2026-02-01 09:00:00|1")
}
