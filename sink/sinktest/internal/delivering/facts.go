package delivering

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// FactTests are the cases for facts.
var FactTests = rig.Tests{
	"dimensions":                        dimensions,
	"attributes ignore arrival order":   arrivalOrder,
	"deliverers in opposite orders":     oppositeOrders,
	"partitions across daylight saving": daylightSaving,
	"wrong clocks":                      wrongClocks,
	"a bucket spans 3000 days":          manyDays,
	"a changed time zone":               changedZone,
}

const shopsFeed = `
name: shops
event_time: ts
columns: {ts: timestamp, chain: text(8), shop: int, town: text(8), staff: int}
deliver:
  fact_visit:
    kind: fact
    dimensions:
      dim_shop: {key: [chain, shop], attributes: [town, staff]}
`

func dimensions(s *rig.Site) {
	g := s.Start(shopsFeed)
	g.Send("2026-03-01 10:00:00|a|1|new|5", "2026-03-01 09:00:00|a|1|old|9", "2026-03-01 10:00:00|a|2|x|1",
		"2026-03-01 10:00:00|b|1|x|1", "2026-03-01 10:00:00|a|NULL|x|1", "2026-03-01 10:00:00|NULL|NULL|x|1")
	g.Deliver()
	keys := s.Query("SELECT shop_key, chain, shop FROM {dim_shop}")
	g.Send("2026-03-01 08:00:00|a|1|older|9", "2026-03-01 11:00:00|a|2|NULL|2", "2026-03-01 10:00:00|b|1|x|2")
	g.Finish()
	s.Expect("SELECT shop_key, chain, shop FROM {dim_shop}", keys...)
	s.Expect("SELECT chain, shop FROM {dim_shop} WHERE shop_key = 0", "NULL|NULL")
	s.Expect("SELECT chain, shop, town, staff, COUNT(*) FROM {fact_visit} f JOIN {dim_shop} d ON d.shop_key = f.shop_key GROUP BY chain, shop, town, staff",
		"a|1|new|5|3", "a|2|NULL|2|2", "b|1|x|2|2", "NULL|NULL|NULL|NULL|2")
}

// arrivalOrder draws few distinct values, so that ties are common. Each seed has a chain of its own.
func arrivalOrder(s *rig.Site) {
	type event struct{ shop, minute, town, staff int } // town and staff 0 are NULL
	small := rapid.IntRange(0, 2)
	buckets := rapid.SliceOfN(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) event {
		return event{small.Draw(t, "shop"), small.Draw(t, "minute"), small.Draw(t, "town"), small.Draw(t, "staff")}
	}), 1, 6), 2, 4)
	member := func(chain string, e event) string {
		return fmt.Sprintf("%s|%d|%s|%s", chain, e.shop, []string{rig.Null, "a", "b"}[e.town], []string{rig.Null, "9", "10"}[e.staff])
	}
	g := s.Start(shopsFeed)
	want := []string{"NULL|NULL|NULL|NULL"}
	for seed := range 12 {
		drawn := buckets.Example(seed)
		for _, chain := range []string{fmt.Sprint("f", seed), fmt.Sprint("r", seed)} {
			events := slices.Concat(drawn...)
			slices.Reverse(events) // within a minute, the event sent last wins
			slices.SortStableFunc(events, func(a, b event) int { return cmp.Or(a.shop-b.shop, b.minute-a.minute) })
			winners := slices.CompactFunc(events, func(a, b event) bool { return a.shop == b.shop })
			for _, bucket := range drawn {
				var rows []string
				for _, e := range bucket {
					rows = append(rows, fmt.Sprintf("2026-03-01 10:0%d:00|%s", e.minute, member(chain, e)))
				}
				g.Send(rows...)
			}
			for _, e := range winners {
				want = append(want, member(chain, e))
			}
			slices.Reverse(drawn)
		}
	}
	g.Deliver()
	s.Expect("SELECT chain, shop, town, staff FROM {dim_shop}", want...)
}

func oppositeOrders(s *rig.Site) {
	const file = `
name: %[1]s
event_time: ts
columns: {ts: timestamp, a: int, b: int}
deliver:
  fact_%[1]s: {kind: fact, partition: day, columns: [a], dimensions: {dim_%[2]s: {key: [%[2]s]}, dim_%[3]s: {key: [%[3]s]}}}`
	up, down := s.Start(fmt.Sprintf(file, "up", "a", "b")), s.Start(fmt.Sprintf(file, "down", "b", "a"))
	for bucket := range 5 {
		var rows []string
		for _, n := range rig.Numbers(200*bucket+1, 200*bucket+200) {
			rows = append(rows, "2026-03-01 10:00:00|"+n+"|"+n)
		}
		up.Send(rows...)
		slices.Reverse(rows)
		down.Send(rows...)
	}
	s.Together(rig.Drainer(up, "fact_up"), rig.Drainer(down, "fact_down"))
	s.Expect("SELECT COUNT(*), COUNT(DISTINCT b) FROM {dim_b}", "1001|1000")
	for _, fact := range []string{"{fact_up}", "{fact_down}"} {
		s.Expect("SELECT COUNT(*) FROM "+fact+" f JOIN {dim_a} x ON x.a_key = f.a_key JOIN {dim_b} y ON y.b_key = f.b_key WHERE x.a = f.a AND y.b = f.a", "1000")
	}
}

func timesFeed(zone, partition string) string {
	return fmt.Sprintf("name: times\nevent_time: ts\ntimezone: %s\ncolumns: {ts: timestamp}\ndeliver:\n  fact_time: {kind: fact, partition: %s}\n", zone, partition)
}

// expectPartitions checks a table's partitions, or its periods if the database has no partitions.
func expectPartitions(s *rig.Site, table string, want ...string) {
	s.Helper()
	s.Expect("SELECT starts_at, ends_at FROM ctrl_partition WHERE table_name = '"+table+"'", want...)
}

func daylightSaving(s *rig.Site) {
	g := s.Start(timesFeed("Europe/Berlin", "day") + "  fact_hour: {kind: fact, partition: hour}")
	g.Send("2026-03-29T21:59:59.999999Z", "2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z")
	g.Send("2026-03-29T22:00:00Z", "2026-10-25T01:00:00Z")
	g.Finish()
	expectPartitions(s, "fact_time",
		"2026-03-28 23:00:00|2026-03-29 22:00:00", "2026-03-29 22:00:00|2026-03-30 22:00:00", "2026-10-24 22:00:00|2026-10-25 23:00:00")
	expectPartitions(s, "fact_hour", "2026-03-29 21:00:00|2026-03-29 22:00:00", "2026-03-29 22:00:00|2026-03-29 23:00:00",
		"2026-10-25 00:00:00|2026-10-25 01:00:00", "2026-10-25 01:00:00|2026-10-25 02:00:00")
	s.Expect("SELECT COUNT(*) FROM {fact_time} d JOIN {fact_hour} h ON h.ts = d.ts", "5")
}

func wrongClocks(s *rig.Site) {
	g := s.Start(timesFeed("UTC", "day"))
	times := []string{"1970-01-01 00:00:00", "2099-12-31 23:59:59", "0001-02-02 00:00:00", "9999-11-29 23:59:59"}
	g.Send(times...)
	g.Finish()
	s.Expect("SELECT ts FROM {fact_time}", times...)
	expectPartitions(s, "fact_time", "1970-01-01 00:00:00|1970-01-02 00:00:00", "2099-12-31 00:00:00|2100-01-01 00:00:00",
		"0001-02-02 00:00:00|0001-02-03 00:00:00", "9999-11-29 00:00:00|9999-11-30 00:00:00")
}

// manyDays uses only every twelfth day, since each partition takes longer to add than the one before.
func manyDays(s *rig.Site) {
	s.Need(rig.HundredsOfPartitions)
	g := s.Start(timesFeed("UTC", "day"))
	days := make([]string, 251)
	for i := range days {
		days[i] = time.Date(2018, 1, 1+12*i, 12, 0, 0, 0, time.UTC).Format(rig.TimeLayout)
	}
	g.Send(days...)
	g.Finish()
	s.Expect("SELECT ts FROM {fact_time}", days...)
}

func changedZone(s *rig.Site) {
	file := timesFeed("UTC", "day")
	g := s.Start(file)
	g.Send("2026-03-01T12:00:00Z")
	g.Deliver()
	g.Send("2026-03-05T23:00:00Z")
	g = s.Start(strings.Replace(file, "UTC", "Asia/Kolkata", 1))
	g.Send("2026-03-01T20:00:00Z", "2026-03-02T01:00:00Z", "2026-02-28T23:00:00Z")
	g.Finish()
	s.Expect("SELECT COUNT(*) FROM {fact_time}", "5")
	expectPartitions(s, "fact_time", "2026-02-28 18:30:00|2026-03-01 00:00:00", "2026-03-01 00:00:00|2026-03-02 00:00:00",
		"2026-03-02 00:00:00|2026-03-02 18:30:00", "2026-03-05 18:30:00|2026-03-06 18:30:00")
}
