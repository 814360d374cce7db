package delivering

import (
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

const (
	countedDays = rig.SalesColumns + "deliver:\n  days: {kind: aggregate, every: day, by: [till], measures: {n: count}}\n"
	summedDays  = rig.SalesColumns + `deliver:
  days:
    kind: aggregate
    every: day
    by: [till]
    measures: {n: count, m: messages, total: sum(price), low: min(price), mean: avg(price)}
`
	dayFigures = "SELECT till, n, m, total, low, mean FROM {days}"
)

func soldBy(till, price string) string { return "1|" + till + "|" + rig.OClock(10) + "|1|" + price }

func addedMeasures(s *rig.Site) {
	g, sh := s.Start(countedDays), new(rig.Shelf)
	first := sh.Load(g, rig.Numbered(1, soldBy("old", "1"), soldBy("both", "1"))...)
	second := sh.Load(g, rig.Numbered(3, soldBy("both", "2"))...)
	g.Finish()
	g = s.Start(summedDays)
	sh.Load(g, rig.Numbered(4, soldBy("both", "4"), soldBy("new", rig.Null))...)
	sh.Load(g, rig.Numbered(6, soldBy("both", "7"), soldBy("new", "8"))...)
	g.Finish()
	s.Expect(dayFigures, "old|1|NULL|NULL|NULL|NULL", "both|4|NULL|NULL|NULL|NULL", "new|2|2|8|8|8")

	sh.Replay(g, first)
	g.Finish()
	s.Expect(dayFigures, "old|1|1|1|1|1", "both|4|NULL|NULL|NULL|NULL", "new|2|2|8|8|8")
	g.Retract(second)
	s.Expect(dayFigures, "old|1|1|1|1|1", "both|3|3|12|1|4", "new|2|2|8|8|8")
	g.Verify()
}

func measuresThatComeBack(s *rig.Site) {
	g := s.Start(summedDays)
	g.Load(rig.Numbered(1, soldBy("old", "1"), soldBy("both", "1"))...)
	g.Finish()
	g = s.Start(countedDays)
	g.Load(rig.Numbered(3, soldBy("both", "2"))...)
	g.Finish()
	want := []string{"old|1|1|1|1|1", "both|2|NULL|NULL|NULL|NULL"}
	s.Expect(dayFigures, want...)
	g = s.Start(summedDays)
	s.Expect(dayFigures, want...)
	g.Verify()
	g.ForgetLog()
	s.Expect(dayFigures, want...)
	g.Verify()
}

// measureOfNewColumn tests a bucket that was loaded before a column was added, and is delivered with a measure of that
// column.
func measureOfNewColumn(s *rig.Site) {
	s.Start(rig.SalesFeed).Load(rig.Sales(1, 1)...)
	g := s.Start(tipsFeed)
	g.Load(rig.Numbered(2, "2|T0|2026-03-01 10:30:00|5|2|1.25", "3|T1|2026-03-01 10:30:00|7|2|1.25")...)
	g.Finish()
	s.Expect("SELECT till, sales, tips, mean_tip FROM {till_hours}", "T0|1|5|5", "T1|2|NULL|NULL")
}

// uncountedMeasures tests an aggregate as release 0.1.0 left it: no counts of the rows that measures cover, and a
// partial sum.
func uncountedMeasures(s *rig.Site) {
	g := s.Start(countedDays)
	g.Load(rig.Numbered(1, soldBy("both", "1"))...)
	g.Finish()
	g = s.Start(summedDays)
	g.Load(rig.Numbered(2, soldBy("both", "2"), soldBy("new", rig.Null))...)
	g.Load(rig.Numbered(4, soldBy("new", "8"))...)
	g.Finish()
	countAsFormat1(s)

	g = s.Start(summedDays)
	s.Expect(dayFigures, "both|2|NULL|NULL|NULL|NULL", "new|2|2|8|8|8")
	g.Verify()
}

// uncountedAndPrunedMeasures is uncountedMeasures after the buckets were pruned from the log, and their partial results
// merged.
func uncountedAndPrunedMeasures(s *rig.Site) {
	g := s.Start(countedDays)
	g.Load(rig.Numbered(1, soldBy("both", "1"))...)
	g.Finish()
	g = s.Start(summedDays)
	g.Load(rig.Numbered(2, soldBy("both", "2"), "1|later|2126-03-01 10:00:00|1|8")...)
	g.Finish()
	g.ForgetLog()
	countAsFormat1(s)

	g = s.Start(summedDays)
	s.Expect(dayFigures, "both|2|NULL|NULL|NULL|NULL", "later|1|1|8|8|8")
	g.Verify()
}

func countAsFormat1(s *rig.Site) {
	const uncounted = " SET bg_rows_n = NULL, bg_rows_m = NULL, bg_rows_total = NULL, bg_rows_low = NULL, bg_rows_mean = NULL"
	s.Exec("UPDATE {bg_part_days}" + uncounted)
	s.Exec("UPDATE {days}" + uncounted)
	s.Exec("UPDATE {days} SET m = 1 WHERE till = 'both'")
	s.Exec("UPDATE ctrl_format SET format_version = 1")
}

func retractionWithoutAMeasure(s *rig.Site) {
	g := s.Start(summedDays)
	g.Load(rig.Numbered(1, soldBy("both", "1"))...)
	second := g.Load(rig.Numbered(2, soldBy("both", "2"))...)
	g.Finish()
	s.Start(countedDays).Retract(second.ID)
	s.Expect(dayFigures, "both|1|NULL|NULL|NULL|NULL")
}
