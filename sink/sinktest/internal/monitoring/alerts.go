package monitoring

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/alert"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/status/alerting"
	"github.com/bucketgate/bucketgate/sink/task"
	"github.com/bucketgate/bucketgate/sink/usersql"
)

// AlertTests are the cases for alerts and notifications.
var AlertTests = rig.Tests{
	"a field seems renamed": renamedField,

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
const gaugeFeed = rig.SalesColumns + `
metrics:
  gauge:
    every: 1h
    setup: create table gauge (label varchar(8), n double precision)
    sql: select label, n from gauge
`

// measure inserts rows into the table, and runs the tasks that are due.
func measure(g *rig.Gateway, rows ...string) []string {
	g.Helper()
	setGauge(g, rows...)
	return rig.RunTasks(g)
}

func setGauge(g *rig.Gateway, rows ...string) {
	g.Helper()
	failures, err := usersql.SetUp(g.Ctx, g.Feed)
	g.Must(errors.Join(append(failures, err)...))
	g.Exec("DELETE FROM {gauge}")
	for _, row := range rows {
		g.Exec("INSERT INTO {gauge} (label, n) VALUES (" + row + ")")
	}
	makeDue(g)
}

func expectAlerts(g *rig.Gateway, want ...string) {
	g.Helper()
	alerts, err := alert.Open(g.Ctx, g.Store, "sales")
	g.Must(err)
	var got []string
	for _, a := range alerts {
		got = append(got, fmt.Sprintf("%s %s %s", a.State, a.Name, a.Subject))
	}
	g.Equal("alerts", got, want)
}

// ageAlerts moves every alert's times back.
func ageAlerts(g *rig.Gateway, by time.Duration) {
	then := g.Instant(g.Store.Now().Add(-by))
	g.Exec("UPDATE ctrl_alert SET since = ?, last_true_at = ?", then, then)
}

func firingOnce(s *rig.Site) {
	const file = gaugeFeed + "    alerts: {high: {when: value > 0.3, description: Look at it}}\n"
	a, b := s.Start(file), s.Start(file)
	measure(a, "'x', 0.3")
	measure(b, "'x', 2.5")
	measure(a, "'x', 3")
	expectAlerts(a, "firing high x")
	sent := rig.Notifications(b)
	s.Equal("notifications", len(sent), 1)
	var body map[string]any
	s.Must(json.Unmarshal(sent[0].Body, &body))
	s.Equal("the JSON", body, map[string]any{
		"version": 1.0, "id": sent[0].ID, "feed": "sales", "alert": "high", "state": "firing", "at": sent[0].At.Format(time.RFC3339Nano),
		"text": `[FIRING] high in feed sales: gauge of "x" is 2.5, so value > 0.3 holds`, "metric": "gauge", "label": "x",
		"value": 2.5, "previous": 0.3, "mean": 0.3, "when": "value > 0.3", "description": "Look at it",
	})
	measure(b, "'x', 0")
	measure(a, "'x', 0")
	rig.ExpectNews(a, "resolved high x")
	expectAlerts(a)
}

func risingFigures(s *rig.Site) {
	g := s.Start(gaugeFeed + `    window: 2
    alerts:
      doubled: value >= 2 * previous
      unusual: value == 3 * mean && label != "b"
      silent: value == nil
`)
	measure(g, "'a', 100", "'b', 1")
	measure(g, "'a', 1", "'b', 1")
	measure(g, "'a', 1.5", "'b', 1")
	rig.ExpectNews(g)
	measure(g, "'a', 3.75", "'b', 3", "'c', NULL")
	rig.ExpectNews(g, "firing doubled a", "firing doubled b", "firing unusual a", "firing silent c")
	measure(g, "'a', 7.5")
	rig.ExpectNews(g, "resolved doubled b", "resolved unusual a", "resolved silent c")
}

func steadyFigure(s *rig.Site) {
	g := s.Start(gaugeFeed + "    alerts: {changed: value != mean}\n")
	for range 4 {
		measure(g, "'a', 0.1", "'b', 0.7")
	}
	rig.ExpectNews(g)
}

func pendingAlert(s *rig.Site) {
	g := s.Start(rig.SalesColumns + tillFact + `
metrics:
  units:
    after: fact_sales
    sql: select sum(qty) from fact_sales
    alerts: {high: {when: value > 2, for: 1h}}
`)
	sell := func(qty string) {
		g.Send(rig.Sale("1|A", qty))
		g.Deliver()
		rig.RunTasks(g)
	}
	sell("3")
	expectAlerts(g, "pending high ")
	sell("-1")
	expectAlerts(g)
	sell("1")
	s.Equal("hours until it is measured again", time.Until(rig.RunIfDue(g, "units").DueAt).Round(time.Hour), time.Hour)
	rig.ExpectNews(g)
	ageAlerts(g, time.Hour)
	makeDue(g)
	rig.RunTasks(g)
	rig.ExpectNews(g, "firing high ")
	s.Equal("then", rig.RunIfDue(g, "units"), task.Run{})
}

func alertJobs(s *rig.Site) {
	g := s.Start(gaugeFeed + "    alerts: {high: {when: value > 2, run: tally, run_on_resolve: reset}}" + rig.TallyJob + "  reset: {sql: update tally set n = -n}\n")
	measure(g, "'a', 3", "'b', 3")
	s.Equal("after firing", measure(g, "'a', 4", "'b', 4"), []string{"tally", "gauge"})
	s.Equal("while firing", measure(g), []string{"gauge"})
	s.Equal("after resolving", rig.RunTasks(g), []string{"reset"})
	s.Expect("SELECT n FROM {tally}", "-1")
}

func failingExpression(s *rig.Site) {
	g := s.Start(gaugeFeed + "    alerts: {small: 1 / value > 2, low: value < 1}\n")
	setGauge(g, "'a', 0", "'b', 0.25")
	s.Mentions(fmt.Sprint(rig.RunIfDue(g, "gauge").Failure), "alert small", "division by zero")
	watchAlerts(g)
	rig.ExpectNews(g, "firing small b", "firing low a", "firing low b", "firing metric_failing gauge")
	s.Expect("SELECT label, metric_value FROM ctrl_metric", "a|0", "b|0.25")
}

func removedAlert(s *rig.Site) {
	g := s.Start(gaugeFeed + "    alerts: {high: value > 2, higher: value > 3}\n")
	measure(g, "'a', 4")
	g = s.Start(gaugeFeed + "    alerts: {high: value > 2}\n")
	s.Must(alerting.RetireRemoved(s.Ctx, g.Feed))
	s.Must(alerting.RetireRemoved(s.Ctx, g.Feed))
	rig.ExpectNews(g, "firing high a", "firing higher a", "resolved higher a")
	expectAlerts(g, "firing high a")
}

func builtInAlert(s *rig.Site) {
	a, b := s.Start(rig.SalesColumns), s.Start(rig.SalesColumns)
	set := func(firing bool) {
		c := alert.Condition{Alert: "full", Subject: "disk", Firing: firing, Message: "the disk is full"}
		s.Together(func() error { return alert.Set(s.Ctx, a.Store, "sales", c) }, func() error { return alert.Set(s.Ctx, b.Store, "sales", c) })
	}
	set(false)
	s.Expect("SELECT COUNT(*) FROM ctrl_alert", "0")
	for range 3 {
		set(true)
		set(true)
		set(false)
	}
	rig.ExpectNews(a, "firing full disk", "resolved full disk", "firing full disk")
	ageAlerts(a, time.Hour)
	set(false)
	rig.ExpectNews(a, "resolved full disk")
}

func rejectAlerts(s *rig.Site) {
	g, seq := s.Start(rig.SalesFeed), 0
	reject := func() {
		seq++
		g.Load(rig.Message{Receipt: rig.Receipt(seq), Reject: bucketer.Reject{Origin: "here", Reason: "bad", Payload: []byte("{")}})
		watchAlerts(g)
		watchAlerts(g)
	}
	reject()
	reject()
	rig.ExpectNews(g, "firing rejects ")
	ageAlerts(g, time.Hour)
	reject() // no gateway ran during that hour
	rig.ExpectNews(g, "firing rejects ")
	ageAlerts(g, time.Hour)
	watchAlerts(g)
	watchAlerts(g)
	rig.ExpectNews(g, "resolved rejects ")
}

func failureAlerts(s *rig.Site) {
	g := s.Start(rig.SalesFeed + "jobs: {broken: {every: 1h, sql: delete from missing}}\n")
	g.Obstruct("fact_sales", "qty")
	g.Send(rig.Sale("1|A", "1"), rig.Sale("2|A", "1"), rig.Sale("5|A", "1"))
	for range 3 {
		g.DeliverNext("fact_sales")
		rig.RunIfDue(g, "broken")
		watchAlerts(g)
		s.Must(deliver.RetryFailed(s.Ctx, g.Feed))
		makeDue(g)
	}
	rig.ExpectNews(g, "firing delivery_failing fact_sales", "firing job_failing broken")

	s.Exec("DROP INDEX {obstacle}")
	g = s.Start(rig.SalesFeed)
	g.Deliver()
	watchAlerts(g)
	rig.ExpectNews(g, "resolved job_failing broken", "resolved delivery_failing fact_sales")
}

func watchAlerts(g *rig.Gateway) {
	g.Helper()
	_, err := alerting.Update(g.Ctx, g.Feed, 0)
	g.Must(err)
}

func channelOrder(s *rig.Site) {
	g := s.Start(rig.SalesColumns)
	rig.Raise(g, "old")
	s.Exec("UPDATE ctrl_notification SET created_at = ?", s.Instant(g.Store.Now().Add(-time.Hour)))
	rig.Raise(g, "first", "second", "third")
	var offered []string
	for _, answer := range []error{context.DeadlineExceeded, nil, alert.ErrUnwanted, alert.ErrUnwanted, alert.ErrUnwanted} {
		channel, err := alert.OpenChannel(s.Ctx, s.Start(rig.SalesColumns).Feed, "test")
		s.Must(err)
		_, _, err = channel.SendNext(s.Ctx, func(_ context.Context, n alert.Notification) error {
			offered = append(offered, n.Alert)
			return answer
		})
		s.Must(err)
	}
	s.Equal("offered", offered, []string{"first", "first", "second", "second", "second"})
	rig.ExpectNews(g, "firing third ")
}

func channelLease(s *rig.Site) {
	a, b := s.Start(rig.SalesColumns), s.Start(rig.SalesColumns)
	rig.Raise(a, "only")
	channel, err := alert.OpenChannel(s.Ctx, a.Feed, "test")
	s.Must(err)
	_, _, err = channel.SendNext(s.Ctx, func(_ context.Context, n alert.Notification) error {
		rig.ExpectNews(b)
		// Gateway a now seems dead.
		s.Exec("UPDATE ctrl_channel SET taken_until = ?", s.Instant(a.Store.Now().Add(-time.Minute)))
		s.Equal("the repeat", rig.Notifications(b), []alert.Notification{n})
		return context.DeadlineExceeded
	})
	s.Must(err)
	rig.ExpectNews(b)
}
