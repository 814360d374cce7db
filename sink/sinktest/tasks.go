package sinktest

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/status/watch"
	"github.com/bucketgate/bucketgate/sink/task"
)

var taskTests = tests{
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

// tallyJob counts its own runs.
const tallyJob = `
jobs:
  tally:
    setup: [create table tally (n bigint), insert into tally values (0)]
    sql: update tally set n = n + 1
`

func (g *gateway) task(name string) *task.Task {
	g.Helper()
	for _, t := range task.All(g.feed) {
		if t.Name == name {
			return t
		}
	}
	g.Fatalf("no task is named %s", name)
	return nil
}

// look gives a task its turn, if one is due now.
func (g *gateway) look(name string) task.Run {
	g.Helper()
	run, err := g.task(name).RunIfDue(g.ctx, task.Timers{DueBy: g.store.Now().Add(time.Second)})
	g.must(err)
	return run
}

// runTasks gives every task that is due its turn, in which none may fail, and names them.
func (g *gateway) runTasks() (ran []string) {
	g.Helper()
	for _, t := range task.All(g.feed) {
		run := g.look(t.Name)
		if g.must(run.Failure); run.Ran {
			ran = append(ran, t.Name)
		}
	}
	return ran
}

// makeDue brings the next turn of every task with a schedule.
func (g *gateway) makeDue() {
	g.exec("UPDATE ctrl_task SET due_at = ? WHERE due_at IS NOT NULL", g.instant(g.store.Now().Add(-time.Second)))
}

func racingJobs(s *site) {
	const turns = 5
	file := salesColumns + tallyJob + "    every: 1h\n"
	gateways := []*gateway{s.start(file), s.start(file), s.start(file)}
	for range turns {
		var steps []func() error
		for _, g := range gateways {
			spec := g.task("tally")
			steps = append(steps, func() error {
				run, err := spec.RunIfDue(s.ctx, task.Timers{DueBy: g.store.Now().Add(time.Minute)})
				return cmp.Or(err, run.Failure)
			})
		}
		s.together(steps...)
		gateways[0].makeDue()
	}
	s.expect("SELECT n FROM {tally}", fmt.Sprint(turns))
	s.expect("SELECT run_no FROM ctrl_run WHERE status = 'done'", numbers(1, turns)...)
}

func missedTurns(s *site) {
	g := s.start(salesColumns + tallyJob + "    every: 1h\n")
	s.equal("at first", g.runTasks(), []string{"tally"})
	due := g.store.Now().Add(-210 * time.Minute)
	s.exec("UPDATE ctrl_task SET due_at = ?", s.instant(due))
	s.equal("after a pause", g.runTasks(), []string{"tally"})
	s.equal("the next look", g.look("tally"), task.Run{DueAt: due.Add(4 * time.Hour)})

	jobs, err := task.Jobs(s.ctx, g.store, "sales")
	s.must(err)
	g = s.start(salesColumns + tallyJob + "    every: 2h\n")
	s.equal("with a longer interval", g.look("tally"), task.Run{DueAt: jobs[0].StartedAt.Add(2 * time.Hour)})
}

func clockSetBack(s *site) {
	g := s.start(salesColumns + tallyJob + "    every: 1h\n")
	g.runTasks()
	ahead := task.Timers{DueBy: g.store.Now().Add(time.Hour)}
	for range 2 {
		_, err := g.task("tally").RunIfDue(s.ctx, ahead)
		s.must(err)
	}
	s.expect("SELECT n FROM {tally}", "2")
}

func cronJob(s *site) {
	year := time.Now().Add(24*time.Hour).Year() + 1
	g := s.start("timezone: Asia/Kolkata" + salesColumns + tallyJob + "    cron: 0 3 1 1 *\n")
	first := g.look("tally")
	s.equal("the first look", []any{first.Ran, first.DueAt.Format("01-02 15:04"), first.DueAt.Year() < year}, []any{false, "12-31 21:30", true})
	g.makeDue()
	s.equal("when due", g.runTasks(), []string{"tally"})
	s.equal("afterwards", g.look("tally"), first)
}

func followers(s *site) {
	g := s.start(salesColumns + salesFact + `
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
	g.send(sale("1|A", "2"))
	s.equal("before a delivery", g.runTasks(), []string{})
	g.send(sale("2|A", "3"))
	g.deliver()
	s.equal("after two", g.runTasks(), []string{"total", "copy", "copied"})
	s.equal("then", g.runTasks(), []string{})
	g.send(sale("3|A", "4"))
	g.deliver()
	g.runTasks()
	s.expect("SELECT reading_no, metric_value FROM ctrl_metric", "1|5", "2|9")
}

func failingJob(s *site) {
	g := s.start(salesColumns + salesFact + `
jobs:
  tally:
    after: fact_sales
    setup: [create table tally (n bigint), insert into tally values (0)]
    sql: [update tally set n = n + 1, delete from missing]
metrics:
  tallied: {after: tally, sql: select n from tally}
`)
	g.send(sale("1|A", "1"))
	g.deliver()
	s.mentions(fmt.Sprint(g.look("tally").Failure), "`delete from missing`")
	s.equal("its follower", g.look("tallied").Ran, false)
	s.expect("SELECT n FROM {tally}", "0")

	s.start(strings.Replace(salesColumns, "sales", "other", 1) + "deliver: {missing: {kind: fact}}")
	run, err := g.task("tally").RunIfDue(s.ctx, task.Timers{})
	s.must(err)
	s.equal("before the back-off is over", run.Ran, false)
	g.makeDue()
	s.equal("after it", g.runTasks(), []string{"tally", "tallied"})
	s.expect("SELECT n FROM {tally}", "1")
	s.expect("SELECT run_no, status, CASE WHEN error_text IS NULL THEN 0 ELSE 1 END FROM ctrl_run WHERE name = 'tally'", "1|failed|1", "2|done|0")
	jobs, err := task.Jobs(s.ctx, g.store, "sales")
	s.must(err)
	s.equal("status", []any{jobs[0].Schedule, jobs[0].Runs, jobs[0].Failures, jobs[0].LastError}, []any{"after fact_sales", int64(2), int64(1), ""})
}

func interruptedJob(s *site) {
	g := s.start(salesColumns + tallyJob + "    every: 1h\n")
	g.runTasks()
	for wait := time.Duration(0); wait < 20*time.Millisecond; wait += time.Millisecond {
		g.makeDue()
		ctx, cancel := context.WithTimeout(s.ctx, wait)
		run, _ := g.task("tally").RunIfDue(ctx, task.Timers{DueBy: g.store.Now()}) // it may or may not get through
		cancel()
		s.must(run.Failure)
		g.runTasks()
	}
	s.expect("SELECT n FROM {tally}", "21")
	s.expect("SELECT run_count, failure_count FROM ctrl_task", "21|0")
}

const tillFact = "deliver:\n  fact_sales: {kind: fact, columns: [txn, till, qty, price]}\n"

func labelledMetric(s *site) {
	g := s.start(salesColumns + tillFact + `
metrics:
  takings: {after: fact_sales, sql: "select till, sum(qty * price) from fact_sales where till <> '?' or till is null group by till"}
  nothing: {after: fact_sales, sql: select max(qty) from fact_sales where qty > 9}
`)
	for _, rows := range [][]string{{"1|A|2026-03-01 10:00:00|2|1.25"}, {"2|A|2026-03-01 10:00:00|1|1.25", "3|NULL|2026-03-01 10:00:00|1|0.5"}} {
		g.send(rows...)
		g.deliver()
		g.runTasks()
	}
	metrics, err := task.Metrics(s.ctx, g.store, "sales", 5)
	s.must(err)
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
	s.equal("series", got, []string{`takings "" is 0.5: 0.5`, `takings "A" is 3.75: 2.5 3.75`})
}

func wrongMetrics(s *site) {
	failures := map[string]string{
		"select txn, till, qty from fact_sales":                   "3 columns",
		"select qty from fact_sales":                              "more than one row",
		"select till, qty from fact_sales":                        "twice",
		"select txn, qty from fact_sales":                         "more than 100 labels",
		"select max(till) from fact_sales":                        "must be a number",
		"select '" + strings.Repeat("x", 256) + "', 1 from tally": "longer than 255 bytes",
		"select count(*) from nowhere":                            "nowhere",
	}
	file, wanted := salesColumns+tillFact+tallyJob+"    every: 1h\nmetrics:\n", map[string]string{}
	for query, failure := range failures {
		name := fmt.Sprint("m", len(wanted))
		file, wanted[name] = file+fmt.Sprintf("  %s: {after: tally, sql: %q}\n", name, query), failure
	}
	g := s.start(file)
	g.load(sales(1, 101)...)
	g.deliver()
	g.look("tally")
	for name, failure := range wanted {
		s.mentions(fmt.Sprint(g.look(name).Failure), failure)
	}
	s.expect("SELECT COUNT(*) FROM ctrl_metric", "0")
}

func prunedHistories(s *site) {
	const metrics = "metrics:\n  kept: {every: 1h, keep: 1h, window: 2, sql: select count(*) from fact_sales, alerts: {none: value == 0}}\n"
	g := s.start(salesFeed + metrics + "  removed: {every: 1h, sql: select count(*) from fact_sales}\n")
	for range 4 {
		g.runTasks()
		g.makeDue()
	}
	g = s.start(salesFeed + metrics)
	s.must(watch.RetireRemoved(s.ctx, g.feed))
	age := func(by time.Duration) {
		then := s.instant(g.store.Now().Add(-by))
		s.exec("UPDATE ctrl_metric SET measured_at = ?", then)
		s.exec("UPDATE ctrl_run SET started_at = ?", then)
		s.exec("UPDATE ctrl_notification SET created_at = ?", then)
		s.must(clean.Prune(s.ctx, g.feed, pruneAll))
	}
	age(2 * time.Hour)
	s.expect("SELECT metric, MIN(reading_no) FROM ctrl_metric GROUP BY metric", "kept|3", "removed|1")
	s.expect("SELECT COUNT(*) FROM ctrl_notification", "1")

	s.exec("UPDATE ctrl_task SET run_count = 102 WHERE name = 'kept'")
	age(8 * 24 * time.Hour)
	s.expect("SELECT metric, reading_no FROM ctrl_metric", "kept|3", "kept|4")
	s.expect("SELECT name, run_no FROM ctrl_run", "kept|3", "kept|4")
	s.expect("SELECT COUNT(*) FROM ctrl_notification", "0")
	left, err := task.Metrics(s.ctx, g.store, "sales", 1)
	s.must(err)
	s.equal("metrics shown", len(left), 1)
}

func chores(s *site) {
	gateways, turns := []*gateway{s.start(salesColumns), s.start(salesColumns)}, make(chan time.Time, 4)
	var steps []func() error
	for _, g := range gateways {
		steps = append(steps, func() error {
			taken, next, err := task.TakeTurn(s.ctx, g.feed, "backup", schema.Schedule{Every: time.Hour})
			if taken {
				turns <- next
			}
			return err
		})
	}
	s.together(steps...)
	s.together(steps...)
	s.equal("turns", len(turns), 1)
	s.equal("hours to the next", time.Until(<-turns).Round(time.Hour), time.Hour)
}
