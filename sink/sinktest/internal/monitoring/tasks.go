package monitoring

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/status/alerting"
	"github.com/bucketgate/bucketgate/sink/task"
)

// TaskTests are the cases for jobs and metrics.
var TaskTests = rig.Tests{
	"a turn is taken once":                  racingJobs,
	"missed turns become one":               missedTurns,
	"a clock is set back":                   clockSetBack,
	"a cron line waits for its time":        cronJob,
	"tasks follow deliverers and jobs":      followers,
	"a failing job changes nothing":         failingJob,
	"an interrupted job keeps its turn":     interruptedJob,
	"a metric gives a figure for any label": labelledMetric,
	"a query that is no metric fails":       wrongMetrics,
	"histories are pruned":                  prunedHistories,
	"a chore's turn is taken once":          chores,
}

// makeDue makes every scheduled task due now.
func makeDue(g *rig.Gateway) {
	g.Exec("UPDATE ctrl_task SET due_at = ? WHERE due_at IS NOT NULL", g.Instant(g.Store.Now().Add(-time.Second)))
}

func racingJobs(s *rig.Site) {
	const turns = 5
	file := rig.SalesColumns + rig.TallyJob + "    every: 1h\n"
	gateways := []*rig.Gateway{s.Start(file), s.Start(file), s.Start(file)}
	for range turns {
		var steps []func() error
		for _, g := range gateways {
			spec := rig.FindTask(g, "tally")
			steps = append(steps, func() error {
				run, err := spec.RunIfDue(s.Ctx, task.Timers{DueBy: g.Store.Now().Add(time.Minute)})
				return cmp.Or(err, run.Failure)
			})
		}
		s.Together(steps...)
		makeDue(gateways[0])
	}
	s.Expect("SELECT n FROM {tally}", fmt.Sprint(turns))
	s.Expect("SELECT run_no FROM ctrl_run WHERE status = 'done'", rig.Numbers(1, turns)...)
}

func missedTurns(s *rig.Site) {
	g := s.Start(rig.SalesColumns + rig.TallyJob + "    every: 1h\n")
	s.Equal("at first", rig.RunTasks(g), []string{"tally"})
	due := g.Store.Now().Add(-210 * time.Minute)
	s.Exec("UPDATE ctrl_task SET due_at = ?", s.Instant(due))
	s.Equal("after a pause", rig.RunTasks(g), []string{"tally"})
	s.Equal("the next look", rig.RunIfDue(g, "tally"), task.Run{DueAt: due.Add(4 * time.Hour)})

	jobs, err := task.Jobs(s.Ctx, g.Store, "sales")
	s.Must(err)
	g = s.Start(rig.SalesColumns + rig.TallyJob + "    every: 2h\n")
	s.Equal("with a longer interval", rig.RunIfDue(g, "tally"), task.Run{DueAt: jobs[0].StartedAt.Add(2 * time.Hour)})
}

func clockSetBack(s *rig.Site) {
	g := s.Start(rig.SalesColumns + rig.TallyJob + "    every: 1h\n")
	rig.RunTasks(g)
	ahead := task.Timers{DueBy: g.Store.Now().Add(time.Hour)}
	for range 2 {
		_, err := rig.FindTask(g, "tally").RunIfDue(s.Ctx, ahead)
		s.Must(err)
	}
	s.Expect("SELECT n FROM {tally}", "2")
}

func cronJob(s *rig.Site) {
	year := time.Now().Add(24*time.Hour).Year() + 1
	g := s.Start("timezone: Asia/Kolkata" + rig.SalesColumns + rig.TallyJob + "    cron: 0 3 1 1 *\n")
	first := rig.RunIfDue(g, "tally")
	s.Equal("the first look", []any{first.Ran, first.DueAt.Format("01-02 15:04"), first.DueAt.Year() < year}, []any{false, "12-31 21:30", true})
	makeDue(g)
	s.Equal("when due", rig.RunTasks(g), []string{"tally"})
	s.Equal("afterwards", rig.RunIfDue(g, "tally"), first)
}

func followers(s *rig.Site) {
	g := s.Start(rig.SalesColumns + rig.SalesFact + `
metrics:
  copied: {after: copy, sql: select n from copied}
jobs:
  copy:
    after: total
    setup: create table copied (n bigint)
    sql: [delete from copied, insert into copied select n from total]
  total:
    after: fact_sales
    setup: create table total (n bigint)
    sql: [delete from total, insert into total select sum(qty) from fact_sales]
`)
	g.Send(rig.Sale("1|A", "2"))
	s.Equal("before a delivery", rig.RunTasks(g), []string{})
	g.Send(rig.Sale("2|A", "3"))
	g.Deliver()
	s.Equal("after two", rig.RunTasks(g), []string{"total", "copy", "copied"})
	s.Equal("then", rig.RunTasks(g), []string{})
	g.Send(rig.Sale("3|A", "4"))
	g.Deliver()
	rig.RunTasks(g)
	s.Expect("SELECT reading_no, metric_value FROM ctrl_metric", "1|5", "2|9")
}

func failingJob(s *rig.Site) {
	g := s.Start(rig.SalesColumns + rig.SalesFact + `
jobs:
  tally:
    after: fact_sales
    setup: [create table tally (n bigint), insert into tally values (0)]
    sql: [update tally set n = n + 1, delete from missing]
metrics:
  tallied: {after: tally, sql: select n from tally}
`)
	g.Send(rig.Sale("1|A", "1"))
	g.Deliver()
	s.Mentions(fmt.Sprint(rig.RunIfDue(g, "tally").Failure), "`delete from missing`")
	s.Equal("its follower", rig.RunIfDue(g, "tallied").Ran, false)
	s.Expect("SELECT n FROM {tally}", "0")

	s.Start(strings.Replace(rig.SalesColumns, "sales", "other", 1) + "deliver: {missing: {kind: fact}}")
	run, err := rig.FindTask(g, "tally").RunIfDue(s.Ctx, task.Timers{})
	s.Must(err)
	s.Equal("before the back-off is over", run.Ran, false)
	makeDue(g)
	s.Equal("after it", rig.RunTasks(g), []string{"tally", "tallied"})
	s.Expect("SELECT n FROM {tally}", "1")
	s.Expect("SELECT run_no, status, CASE WHEN error_text IS NULL THEN 0 ELSE 1 END FROM ctrl_run WHERE name = 'tally'", "1|failed|1", "2|done|0")
	jobs, err := task.Jobs(s.Ctx, g.Store, "sales")
	s.Must(err)
	s.Equal("status", []any{jobs[0].Schedule, jobs[0].Runs, jobs[0].Failures, jobs[0].LastError}, []any{"after fact_sales", int64(2), int64(1), ""})
}

func interruptedJob(s *rig.Site) {
	g := s.Start(rig.SalesColumns + rig.TallyJob + "    every: 1h\n")
	rig.RunTasks(g)
	for wait := time.Duration(0); wait < 20*time.Millisecond; wait += time.Millisecond {
		makeDue(g)
		ctx, cancel := context.WithTimeout(s.Ctx, wait)
		run, _ := rig.FindTask(g, "tally").RunIfDue(ctx, task.Timers{DueBy: g.Store.Now()}) // it may or may not get through
		cancel()
		s.Must(run.Failure)
		rig.RunTasks(g)
	}
	s.Expect("SELECT n FROM {tally}", "21")
	s.Expect("SELECT run_count, failure_count FROM ctrl_task", "21|0")
}

const tillFact = "deliver:\n  fact_sales: {kind: fact, columns: [txn, till, qty, price]}\n"

func labelledMetric(s *rig.Site) {
	g := s.Start(rig.SalesColumns + tillFact + `
metrics:
  takings: {after: fact_sales, sql: "select till, sum(qty * price) from fact_sales where till <> '?' or till is null group by till"}
  nothing: {after: fact_sales, sql: select max(qty) from fact_sales where qty > 9}
`)
	for _, rows := range [][]string{{"1|A|2026-03-01 10:00:00|2|1.25"}, {"2|A|2026-03-01 10:00:00|1|1.25", "3|NULL|2026-03-01 10:00:00|1|0.5"}} {
		g.Send(rows...)
		g.Deliver()
		rig.RunTasks(g)
	}
	metrics, err := task.Metrics(s.Ctx, g.Store, "sales", 5)
	s.Must(err)
	var got []string
	for _, m := range metrics {
		for _, series := range m.Series {
			text := fmt.Sprintf("%s %q is %g:", m.Name, series.Label, series.Value)
			for _, p := range series.History {
				text += fmt.Sprintf(" %g", p.Value)
			}
			got = append(got, text)
		}
	}
	s.Equal("series", got, []string{`takings "" is 0.5: 0.5`, `takings "A" is 3.75: 2.5 3.75`})
}

func wrongMetrics(s *rig.Site) {
	failures := map[string]string{
		"select txn, till, qty from fact_sales":                   "3 columns",
		"select qty from fact_sales":                              "more than one row",
		"select till, qty from fact_sales":                        "twice",
		"select txn, qty from fact_sales":                         "more than 100 labels",
		"select max(till) from fact_sales":                        "must be a number",
		"select '" + strings.Repeat("x", 256) + "', 1 from tally": "longer than 255 bytes",
		"select count(*) from nowhere":                            "nowhere",
	}
	file, wanted := rig.SalesColumns+tillFact+rig.TallyJob+"    every: 1h\nmetrics:\n", map[string]string{}
	for query, failure := range failures {
		name := fmt.Sprint("m", len(wanted))
		file, wanted[name] = file+fmt.Sprintf("  %s: {after: tally, sql: %q}\n", name, query), failure
	}
	g := s.Start(file)
	g.Load(rig.Sales(1, 101)...)
	g.Deliver()
	rig.RunIfDue(g, "tally")
	for name, failure := range wanted {
		s.Mentions(fmt.Sprint(rig.RunIfDue(g, name).Failure), failure)
	}
	s.Expect("SELECT COUNT(*) FROM ctrl_metric", "0")
}

func prunedHistories(s *rig.Site) {
	const metrics = "metrics:\n  kept: {every: 1h, keep: 1h, window: 2, sql: select count(*) from fact_sales, alerts: {none: value == 0}}\n"
	g := s.Start(rig.SalesFeed + metrics + "  removed: {every: 1h, sql: select count(*) from fact_sales}\n")
	for range 4 {
		rig.RunTasks(g)
		makeDue(g)
	}
	g = s.Start(rig.SalesFeed + metrics)
	s.Must(alerting.RetireRemoved(s.Ctx, g.Feed))
	age := func(by time.Duration) {
		then := s.Instant(g.Store.Now().Add(-by))
		s.Exec("UPDATE ctrl_metric SET measured_at = ?", then)
		s.Exec("UPDATE ctrl_run SET started_at = ?", then)
		s.Exec("UPDATE ctrl_notification SET created_at = ?", then)
		s.Must(clean.Prune(s.Ctx, g.Feed, rig.PruneAll))
	}
	age(2 * time.Hour)
	s.Expect("SELECT metric, MIN(reading_no) FROM ctrl_metric GROUP BY metric", "kept|3", "removed|1")
	s.Expect("SELECT COUNT(*) FROM ctrl_notification", "1")

	s.Exec("UPDATE ctrl_task SET run_count = 102 WHERE name = 'kept'")
	age(8 * 24 * time.Hour)
	s.Expect("SELECT metric, reading_no FROM ctrl_metric", "kept|3", "kept|4")
	s.Expect("SELECT name, run_no FROM ctrl_run", "kept|3", "kept|4")
	s.Expect("SELECT COUNT(*) FROM ctrl_notification", "0")
	left, err := task.Metrics(s.Ctx, g.Store, "sales", 1)
	s.Must(err)
	s.Equal("metrics shown", len(left), 1)
}

func chores(s *rig.Site) {
	gateways, turns := []*rig.Gateway{s.Start(rig.SalesColumns), s.Start(rig.SalesColumns)}, make(chan time.Time, 4)
	var steps []func() error
	for _, g := range gateways {
		steps = append(steps, func() error {
			taken, next, err := task.ClaimRun(s.Ctx, g.Feed, "backup", schema.Schedule{Every: time.Hour})
			if taken {
				turns <- next
			}
			return err
		})
	}
	s.Together(steps...)
	s.Together(steps...)
	s.Equal("turns", len(turns), 1)
	s.Equal("hours to the next", time.Until(<-turns).Round(time.Hour), time.Hour)
}
