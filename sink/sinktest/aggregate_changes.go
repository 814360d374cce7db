package sinktest

const (
	countedDays = salesColumns + "deliver:\n  days: {kind: aggregate, every: day, by: [till], measures: {n: count}}\n"
	summedDays  = salesColumns + `deliver:
  days:
    kind: aggregate
    every: day
    by: [till]
    measures: {n: count, m: messages, total: sum(price), low: min(price), mean: avg(price)}
`
	dayFigures = "SELECT till, n, m, total, low, mean FROM {days}"
)

func soldBy(till, price string) string { return "1|" + till + "|" + oClock(10) + "|1|" + price }

func addedMeasures(s *site) {
	g, sh := s.start(countedDays), new(shelf)
	first := sh.load(g, numbered(1, soldBy("old", "1"), soldBy("both", "1"))...)
	second := sh.load(g, numbered(3, soldBy("both", "2"))...)
	g.finish()
	g = s.start(summedDays)
	sh.load(g, numbered(4, soldBy("both", "4"), soldBy("new", null))...)
	sh.load(g, numbered(6, soldBy("both", "7"), soldBy("new", "8"))...)
	g.finish()
	s.expect(dayFigures, "old|1|NULL|NULL|NULL|NULL", "both|4|NULL|NULL|NULL|NULL", "new|2|2|8|8|8")

	sh.replay(g, first)
	g.finish()
	s.expect(dayFigures, "old|1|1|1|1|1", "both|4|NULL|NULL|NULL|NULL", "new|2|2|8|8|8")
	g.retract(second)
	s.expect(dayFigures, "old|1|1|1|1|1", "both|3|3|12|1|4", "new|2|2|8|8|8")
	g.verify()
}

func measuresThatComeBack(s *site) {
	g := s.start(summedDays)
	g.load(numbered(1, soldBy("old", "1"), soldBy("both", "1"))...)
	g.finish()
	g = s.start(countedDays)
	g.load(numbered(3, soldBy("both", "2"))...)
	g.finish()
	g = s.start(summedDays)
	want := []string{"old|1|1|1|1|1", "both|2|NULL|NULL|NULL|NULL"}
	s.expect(dayFigures, want...)
	g.verify()
	g.forgetLog()
	s.expect(dayFigures, want...)
	g.verify()
}

// measureOfNewColumn has a bucket that was loaded without the column, and is delivered with the measure.
func measureOfNewColumn(s *site) {
	s.start(salesFeed).load(sales(1, 1)...)
	g := s.start(tipsFeed)
	g.load(numbered(2, "2|T0|2026-03-01 10:30:00|5|2|1.25", "3|T1|2026-03-01 10:30:00|7|2|1.25")...)
	g.finish()
	s.expect("SELECT till, sales, tips, mean_tip FROM {till_hours}", "T0|1|5|5", "T1|2|NULL|NULL")
}

// uncountedMeasures has what release 0.1.0 left: no counts of the rows that measures cover, and a partial sum.
func uncountedMeasures(s *site) {
	g := s.start(countedDays)
	g.load(numbered(1, soldBy("both", "1"))...)
	g.finish()
	g = s.start(summedDays)
	g.load(numbered(2, soldBy("both", "2"), soldBy("new", null))...)
	g.load(numbered(4, soldBy("new", "8"))...)
	g.finish()
	const uncounted = " SET bg_rows_n = NULL, bg_rows_m = NULL, bg_rows_total = NULL, bg_rows_low = NULL, bg_rows_mean = NULL"
	s.exec("UPDATE {bg_part_days}" + uncounted)
	s.exec("UPDATE {days}" + uncounted)
	s.exec("UPDATE {days} SET m = 1 WHERE till = 'both'")
	s.exec("UPDATE ctrl_format SET format_version = 1")

	g = s.start(summedDays)
	s.expect(dayFigures, "both|2|NULL|NULL|NULL|NULL", "new|2|2|8|8|8")
	g.verify()
}
