package sinktest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/alert"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/status/watch"
	"github.com/bucketgate/bucketgate/sink/task"
	"github.com/bucketgate/bucketgate/sink/usersql"
)

var alertTests = tests{
	"firing and resolving notify once":         firingOnce,
	"previous, mean and labels":                risingFigures,
	"a steady figure is its own mean":          steadyFigure,
	"an alert is pending for a time":           pendingAlert,
	"an alert runs jobs":                       alertJobs,
	"a failing expression stops nothing else":  failingExpression,
	"a removed alert resolves":                 removedAlert,
	"a built-in alert notifies once":           builtInAlert,
	"rejects notify without a flood":           rejectAlerts,
	"failing deliveries and jobs notify":       failureAlerts,
	"a channel keeps its order and its place":  channelOrder,
	"a channel sends through a single gateway": channelLease,
}

// gaugeFeed measures a table that the tests fill. They add to the metric's keys.
const gaugeFeed = salesColumns + `
metrics:
  gauge:
    every: 1h
    setup: create table gauge (label varchar(8), n double precision)
    sql: select label, n from gauge
`

// measure runs all that is due once the table has some rows.
func (g *gateway) measure(rows ...string) []string {
	g.Helper()
	g.setGauge(rows...)
	return g.runTasks()
}

func (g *gateway) setGauge(rows ...string) {
	g.Helper()
	failures, err := usersql.SetUp(g.ctx, g.feed)
	g.must(errors.Join(append(failures, err)...))
	g.exec("DELETE FROM {gauge}")
	for _, row := range rows {
		g.exec("INSERT INTO {gauge} (label, n) VALUES (" + row + ")")
	}
	g.makeDue()
}

// notifications returns those that are new since the last call.
func (g *gateway) notifications() (sent []alert.Notification) {
	g.Helper()
	channel, err := alert.OpenChannel(g.ctx, g.feed, "test")
	for found := true; found && err == nil; {
		_, found, err = channel.SendNext(g.ctx, func(_ context.Context, n alert.Notification) error {
			sent = append(sent, n)
			return nil
		})
	}
	g.must(err)
	return sent
}

// expectNews holds the new notifications against lines of state, alert, and subject or label.
func (g *gateway) expectNews(want ...string) {
	g.Helper()
	var got []string
	for _, n := range g.notifications() {
		got = append(got, fmt.Sprintf("%s %s %s", n.State, n.Alert, n.Subject+n.Label))
	}
	g.equal("notifications", got, want)
}

func (g *gateway) expectAlerts(want ...string) {
	g.Helper()
	alerts, err := alert.Open(g.ctx, g.store, "sales")
	g.must(err)
	var got []string
	for _, a := range alerts {
		got = append(got, fmt.Sprintf("%s %s %s", a.State, a.Name, a.Subject))
	}
	g.equal("alerts", got, want)
}

// ageAlerts moves every alert's times back.
func (g *gateway) ageAlerts(by time.Duration) {
	then := g.instant(g.store.Now().Add(-by))
	g.exec("UPDATE ctrl_alert SET since = ?, last_true_at = ?", then, then)
}

func firingOnce(s *site) {
	const file = gaugeFeed + "    alerts: {high: {when: value > 0.3, description: Look at it}}\n"
	a, b := s.start(file), s.start(file)
	a.measure("'x', 0.3")
	b.measure("'x', 2.5")
	a.measure("'x', 3")
	a.expectAlerts("firing high x")
	sent := b.notifications()
	s.equal("notifications", len(sent), 1)
	var body map[string]any
	s.must(json.Unmarshal(sent[0].Body, &body))
	s.equal("the JSON", body, map[string]any{
		"version": 1.0, "id": sent[0].ID, "feed": "sales", "alert": "high", "state": "firing", "at": sent[0].At.Format(time.RFC3339Nano),
		"text": `[FIRING] high in feed sales: gauge of "x" is 2.5, so value > 0.3 holds`, "metric": "gauge", "label": "x",
		"value": 2.5, "previous": 0.3, "mean": 0.3, "when": "value > 0.3", "description": "Look at it",
	})
	b.measure("'x', 0")
	a.measure("'x', 0")
	a.expectNews("resolved high x")
	a.expectAlerts()
}

func risingFigures(s *site) {
	g := s.start(gaugeFeed + `    window: 2
    alerts:
      doubled: value >= 2 * previous
      unusual: value == 3 * mean && label != "b"
      silent: value == nil
`)
	g.measure("'a', 100", "'b', 1")
	g.measure("'a', 1", "'b', 1")
	g.measure("'a', 1.5", "'b', 1")
	g.expectNews()
	g.measure("'a', 3.75", "'b', 3", "'c', NULL")
	g.expectNews("firing doubled a", "firing doubled b", "firing unusual a", "firing silent c")
	g.measure("'a', 7.5")
	g.expectNews("resolved doubled b", "resolved unusual a", "resolved silent c")
}

func steadyFigure(s *site) {
	g := s.start(gaugeFeed + "    alerts: {changed: value != mean}\n")
	for range 4 {
		g.measure("'a', 0.1", "'b', 0.7")
	}
	g.expectNews()
}

func pendingAlert(s *site) {
	g := s.start(salesColumns + tillFact + `
metrics:
  units:
    after: fact_sales
    sql: select sum(qty) from fact_sales
    alerts: {high: {when: value > 2, for: 1h}}
`)
	sell := func(qty string) {
		g.send(sale("1|A", qty))
		g.deliver()
		g.runTasks()
	}
	sell("3")
	g.expectAlerts("pending high ")
	sell("-1")
	g.expectAlerts()
	sell("1")
	s.equal("hours until it is measured again", time.Until(g.look("units").DueAt).Round(time.Hour), time.Hour)
	g.expectNews()
	g.ageAlerts(time.Hour)
	g.makeDue()
	g.runTasks()
	g.expectNews("firing high ")
	s.equal("then", g.look("units"), task.Run{})
}

func alertJobs(s *site) {
	g := s.start(gaugeFeed + "    alerts: {high: {when: value > 2, run: tally, run_on_resolve: reset}}" + tallyJob + "  reset: {sql: update tally set n = -n}\n")
	g.measure("'a', 3", "'b', 3")
	s.equal("after firing", g.measure("'a', 4", "'b', 4"), []string{"tally", "gauge"})
	s.equal("while firing", g.measure(), []string{"gauge"})
	s.equal("after resolving", g.runTasks(), []string{"reset"})
	s.expect("SELECT n FROM {tally}", "-1")
}

func failingExpression(s *site) {
	g := s.start(gaugeFeed + "    alerts: {small: 1 / value > 2, low: value < 1}\n")
	g.setGauge("'a', 0", "'b', 0.25")
	s.mentions(fmt.Sprint(g.look("gauge").Failure), "alert small", "division by zero")
	g.watch()
	g.expectNews("firing small b", "firing low a", "firing low b", "firing metric_failing gauge")
	s.expect("SELECT label, metric_value FROM ctrl_metric", "a|0", "b|0.25")
}

func removedAlert(s *site) {
	g := s.start(gaugeFeed + "    alerts: {high: value > 2, higher: value > 3}\n")
	g.measure("'a', 4")
	g = s.start(gaugeFeed + "    alerts: {high: value > 2}\n")
	s.must(watch.RetireRemoved(s.ctx, g.feed))
	s.must(watch.RetireRemoved(s.ctx, g.feed))
	g.expectNews("firing high a", "firing higher a", "resolved higher a")
	g.expectAlerts("firing high a")
}

func builtInAlert(s *site) {
	a, b := s.start(salesColumns), s.start(salesColumns)
	set := func(firing bool) {
		c := alert.Condition{Alert: "full", Subject: "disk", Firing: firing, Message: "the disk is full"}
		s.together(func() error { return alert.Set(s.ctx, a.store, "sales", c) }, func() error { return alert.Set(s.ctx, b.store, "sales", c) })
	}
	set(false)
	s.expect("SELECT COUNT(*) FROM ctrl_alert", "0")
	for range 3 {
		set(true)
		set(true)
		set(false)
	}
	a.expectNews("firing full disk", "resolved full disk", "firing full disk")
	a.ageAlerts(time.Hour)
	set(false)
	a.expectNews("resolved full disk")
}

func rejectAlerts(s *site) {
	g, seq := s.start(salesFeed), 0
	reject := func() {
		seq++
		g.load(message{receipt: receipt(seq), reject: bucketer.Reject{Origin: "here", Reason: "bad", Payload: []byte("{")}})
		g.watch()
		g.watch()
	}
	reject()
	reject()
	g.expectNews("firing rejects ")
	g.ageAlerts(time.Hour)
	reject() // no gateway ran during that hour
	g.expectNews("firing rejects ")
	g.ageAlerts(time.Hour)
	g.watch()
	g.watch()
	g.expectNews("resolved rejects ")
}

func failureAlerts(s *site) {
	g := s.start(salesFeed + "jobs: {broken: {every: 1h, sql: delete from missing}}\n")
	s.exec("CREATE UNIQUE INDEX obstacle ON {fact_sales} (qty)")
	g.send(sale("1|A", "1"), sale("2|A", "1"))
	for range 3 {
		g.deliverNext("fact_sales")
		g.look("broken")
		g.watch()
		s.must(deliver.RetryFailed(s.ctx, g.feed))
		g.makeDue()
	}
	g.expectNews("firing delivery_failing fact_sales", "firing job_failing broken")

	s.exec("DROP INDEX {obstacle}")
	g = s.start(salesFeed)
	g.deliver()
	g.watch()
	g.expectNews("resolved job_failing broken", "resolved delivery_failing fact_sales")
}

func (g *gateway) watch() {
	g.Helper()
	_, err := watch.Feed(g.ctx, g.feed, 0)
	g.must(err)
}

func (g *gateway) raise(alerts ...string) {
	g.Helper()
	for _, name := range alerts {
		g.must(alert.Set(g.ctx, g.store, "sales", alert.Condition{Alert: name, Firing: true}))
	}
}

func channelOrder(s *site) {
	g := s.start(salesColumns)
	g.raise("old")
	s.exec("UPDATE ctrl_notification SET created_at = ?", s.instant(g.store.Now().Add(-time.Hour)))
	g.raise("first", "second", "third")
	var offered []string
	for _, answer := range []error{context.DeadlineExceeded, nil, alert.ErrUnwanted, alert.ErrUnwanted, alert.ErrUnwanted} {
		channel, err := alert.OpenChannel(s.ctx, s.start(salesColumns).feed, "test")
		s.must(err)
		_, _, err = channel.SendNext(s.ctx, func(_ context.Context, n alert.Notification) error {
			offered = append(offered, n.Alert)
			return answer
		})
		s.must(err)
	}
	s.equal("offered", offered, []string{"first", "first", "second", "second", "second"})
	g.expectNews("firing third ")
}

func channelLease(s *site) {
	a, b := s.start(salesColumns), s.start(salesColumns)
	a.raise("only")
	channel, err := alert.OpenChannel(s.ctx, a.feed, "test")
	s.must(err)
	_, _, err = channel.SendNext(s.ctx, func(_ context.Context, n alert.Notification) error {
		b.expectNews()
		s.exec("UPDATE ctrl_channel SET taken_until = ?", s.instant(a.store.Now().Add(-time.Minute))) // a seems dead
		s.equal("the repeat", b.notifications(), []alert.Notification{n})
		return context.DeadlineExceeded
	})
	s.must(err)
	b.expectNews()
}
