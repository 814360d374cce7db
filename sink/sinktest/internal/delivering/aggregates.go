package delivering

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// AggregateTests are the cases for aggregates.
var AggregateTests = rig.Tests{
	"every period, with late data":  everyPeriod,
	"every type":                    measuresOfEveryType,
	"both grains":                   bothGrains,
	"sums outgrow their column":     wideSums,
	"a message's value counts once": messageValues,
	"an order's value counts once":  orderValues,

	"a new measure is unknown until it is whole": addedMeasures,
	"a measure is removed and comes back":        measuresThatComeBack,
	"a measure of a column that a bucket lacks":  measureOfNewColumn,
	"an upgrade finds partial measures":          uncountedMeasures,
	"an upgrade finds pruned partial measures":   uncountedAndPrunedMeasures,
	"a retraction empties a removed measure":     retractionWithoutAMeasure,
}

// everyPeriod loads rows in random order around the end of a month, in a zone with a half-hour offset.
func everyPeriod(s *rig.Site) {
	zone := time.FixedZone("", 5*3600+1800)
	layouts := map[string]string{"minute": "2006-01-02 15:04", "hour": "2006-01-02 15", "day": "2006-01-02", "month": "2006-01"}
	file := "name: scatter\nevent_time: ts\ntimezone: Asia/Kolkata\ncolumns: {ts: timestamp, a: text(8), b: int, v: \"decimal(12,2)\"}\ndeliver:\n"
	groups := map[string]map[string][]string{}
	for period := range layouts {
		file += fmt.Sprintf("  by_%[1]s: {kind: aggregate, every: %[1]s, by: [a, b], measures: {n: count, m: messages, total: sum(v), low: min(v), high: max(v), mean: avg(v)}}\n", period)
		groups[period] = map[string][]string{}
	}
	g := s.Start(file)
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the test must repeat
	for range 4 {
		var rows []string
		for range 150 {
			at := time.Date(2026, 2, 27+random.IntN(3), 23+random.IntN(2), 29+random.IntN(2), random.IntN(60), 0, zone)
			group := []string{rig.Null, "", "x"}[random.IntN(3)] + "|" + []string{rig.Null, "0"}[random.IntN(2)]
			value := []string{rig.Null, decimal.New(random.Int64N(2e6)-1e6, -2).String()}[min(random.IntN(3), 1)]
			rows = append(rows, at.Format(time.RFC3339)+"|"+group+"|"+value)
			for period, layout := range layouts {
				start, err := time.ParseInLocation(layout, at.Format(layout), zone)
				s.Must(err)
				key := start.UTC().Format(rig.TimeLayout) + "|" + group
				groups[period][key] = append(groups[period][key], value)
			}
		}
		g.Send(rows...)
	}
	g.Finish()
	for period := range layouts {
		var want []string
		for key, values := range groups[period] {
			want = append(want, fmt.Sprintf("%s|%[2]d|%[2]d|%s", key, len(values), rig.Figures(values)))
		}
		s.Expect("SELECT period_start, a, b, n, m, total, low, high, mean FROM {by_"+period+"}", want...)
	}
}

func measuresOfEveryType(s *rig.Site) {
	g := s.Start(`
name: kinds
event_time: ts
columns: {ts: timestamp, y: bool, d: "decimal(5,1)", t: text(8), i: int, f: float, dt: date}
deliver:
  kinds:
    kind: aggregate
    every: day
    by: [y, d]
    measures: {t1: min(t), t2: max(t), i1: avg(i), f1: sum(f), f2: avg(f), f3: min(f), dt1: max(dt), ts1: min(ts), ts2: max(ts)}`)
	g.Send("2026-03-01 10:00:00.5|1|0.1|b|-1|0.5|2020-01-01", "2026-03-01 10:00:01|1|0.1|c|-1|0.25|NULL")
	g.Send("2026-03-01 10:00:00|1|0.1|a|0|-3|2021-01-01")
	g.Finish()
	s.Expect("SELECT y, d, t1, t2, i1, f1, f2, f3, dt1, ts1, ts2 FROM {kinds}",
		"1|0.1|a|c|-0.666667|-2.25|-0.75|-3|2021-01-01|2026-03-01 10:00:00|2026-03-01 10:00:01")
}

func bothGrains(s *rig.Site) {
	g := s.Start(`
name: orders
event_time: ts
rows: lines
columns: {ts: timestamp, total: int, sku: {type: text(8), from: lines.sku}, qty: {type: int, from: lines.qty}}
deliver:
  fact_order: {kind: fact, grain: message, partition: day, columns: [total]}
  fact_line: {kind: fact, partition: day, columns: [sku, qty]}
  order_days: {kind: aggregate, grain: message, every: day, measures: {n: count, m: messages, takings: sum(total)}}
  sku_days: {kind: aggregate, every: day, by: [sku], measures: {n: count, m: messages, units: sum(qty)}}`)
	const at = "2026-03-01 10:00:00|"
	g.Load(
		rig.Message{Receipt: rig.Receipt(1), Rows: []string{at + "10|a|1", at + "10|a|2", at + "10|b|4"}},
		rig.Message{Receipt: rig.Receipt(2), Rows: []string{at + "20|NULL|NULL"}, NoLines: true},
		rig.Message{Receipt: rig.Receipt(3), Rows: []string{at + "40|a|8"}},
	)
	g.Load(rig.Message{Receipt: rig.Receipt(4), Rows: []string{at + "80|NULL|NULL"}, NoLines: true})
	g.Finish()
	s.Expect("SELECT total FROM {fact_order}", "10", "20", "40", "80")
	s.Expect("SELECT sku, qty FROM {fact_line}", "a|1", "a|2", "b|4", "a|8")
	s.Expect("SELECT n, m, takings FROM {order_days}", "4|4|150")
	s.Expect("SELECT sku, n, m, units FROM {sku_days}", "a|3|2|11", "b|1|1|4")
}

func messageValues(s *rig.Site) {
	g := s.Start(`
name: receipts
event_time: ts
rows: lines
columns: {ts: timestamp, total: "decimal(8,2)", sku: {type: text(8), from: lines.sku}, qty: {type: int, from: lines.qty}}
deliver:
  days: {kind: aggregate, every: day, measures: {n: count, takings: sum(total), mean: avg(total), top: max(total), units: sum(qty)}}
  sku_days: {kind: aggregate, every: day, by: [sku], measures: {takings: sum(total)}}`)
	const at = "2026-03-01 10:00:00|"
	g.Load(
		rig.Message{Receipt: rig.Receipt(1), Rows: []string{at + "30.00|a|1", at + "30.00|a|2", at + "30.00|NULL|4", at + "30.00|NULL|8"}},
		rig.Message{Receipt: rig.Receipt(2), Rows: []string{at + "30.00|a|16"}},
		rig.Message{Receipt: rig.Receipt(3), Rows: []string{at + "NULL|a|32", at + "NULL|a|64"}},
	)
	g.Load(rig.Message{Receipt: rig.Receipt(4), Rows: []string{at + "0.30|b|128", at + "0.30|a|256"}})
	g.Finish()
	const days = "SELECT n, takings, mean, top, units FROM {days}"
	s.Expect(days, "9|60.3|20.1|30|511")
	s.Expect("SELECT sku, takings FROM {sku_days}", "a|60.3", "NULL|30", "b|0.3")

	_, err := replay.Retract(s.Ctx, g.Feed, 1, g.OutputOf)
	s.Must(err)
	s.Expect(days, "2|0.3|0.3|0.3|384")
	g.Verify()
}

// orderValues tests rows that end with their order's number. The second message lacks it, as one does that release
// 0.1.0 staged.
func orderValues(s *rig.Site) {
	g := s.Start(`
name: orders
event_time: ts
rows: orders.lines
columns: {ts: timestamp, id: {type: text(8), from: orders.id}, total: {type: int, from: orders.total}, qty: {type: int, from: orders.lines.qty}}
deliver:
  days: {kind: aggregate, every: day, measures: {takings: sum(total), units: sum(qty)}}`)
	const at = "2026-03-01 10:00:00|"
	g.Load(rig.Message{Receipt: rig.Receipt(1), Rows: []string{at + "x|1|1|1", at + "x|1|1|1", at + "x|1|1|2"}})
	g.Load(rig.Message{Receipt: rig.Receipt(2), Rows: []string{at + "x|10|1|NULL", at + "x|10|1|NULL", at + "y|10|1|NULL", at + "y|100|1|NULL"}})
	g.Finish()
	s.Expect("SELECT takings, units FROM {days}", "122|7")
}

func wideSums(s *rig.Site) {
	g := s.Start(`
name: large
event_time: ts
columns: {ts: timestamp, i: int, b: bigint, d: "decimal(4,2)"}
deliver:
  totals: {kind: aggregate, every: day, measures: {si: sum(i), sb: sum(b), sd: sum(d), mb: avg(b)}}`)
	const most = "2026-03-01 10:00:00|2147483647|9223372036854775807|99.99"
	g.Send(most, most)
	g.Send(most)
	g.Finish()
	s.Expect("SELECT si, sb, sd, mb FROM {totals}", "6442450941|27670116110564327421|299.97|9223372036854775807")
}
