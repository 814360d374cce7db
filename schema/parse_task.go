package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	defaultJobTimeout    = 30 * time.Minute
	defaultMetricTimeout = time.Minute
	defaultMetricKeep    = 7 * 24 * time.Hour
	defaultWindow        = 10
	maxWindow            = 1000
)

var taskKeys = []string{"every", "cron", "after", "timeout", "setup", "sql", "description"}

// tasks reads jobs and metrics, once the deliverers that they may follow are known.
func (p *parser) tasks(root *node) {
	f := p.feed
	jobs := p.entries(root.get("jobs"), "nightly: {cron: \"0 3 * * *\", sql: delete from scratch}")
	var jobNames, leaders []string
	for _, d := range f.Deliverers {
		leaders = append(leaders, d.Name)
	}
	for _, n := range jobs {
		if slices.Contains(leaders, n.key) {
			p.report(n.line, fmt.Sprintf("%q names both a job and a deliverer", n.key), "rename the job")
		}
		jobNames = append(jobNames, n.key)
	}
	leaders = append(leaders, jobNames...)

	for _, n := range jobs {
		if p.mapping(n, taskKeys...) {
			f.Tasks = append(f.Tasks, p.task(n, Job, defaultJobTimeout, leaders))
		}
	}
	p.orderJobs(root.get("jobs"))
	for _, n := range p.entries(root.get("metrics"), "sales: {every: 1m, sql: select count(*) from fact_sales}") {
		if p.mapping(n, slices.Concat(taskKeys, []string{"keep", "window", "alerts"})...) {
			f.Tasks = append(f.Tasks, p.metric(n, leaders, jobNames))
		}
	}
	for _, t := range f.Tasks {
		n := root.get(string(t.Kind)+"s", t.Name)
		if cmp.Or(n.get("every"), n.get("cron"), n.get("after")) == nil && (t.Kind == Metric || !f.AlertsRun(t.Name)) {
			p.report(n.line, fmt.Sprintf("the %s %q would never run", t.Kind, t.Name), "give it every, cron or after")
		}
	}
}

func (p *parser) task(n *node, kind TaskKind, timeout time.Duration, leaders []string) Task {
	p.name(n, string(kind), maxTableNameBytes, nil)
	p.is(n.get("description"), shapeScalar, putInQuotes)
	t := Task{
		Name: n.key, Kind: kind, Schedule: p.schedule(n), After: p.reference(n.get("after"), "deliverer or job", leaders),
		Timeout: cmp.Or(p.age(n.get("timeout")), timeout),
		Script:  &Script{Setup: p.statements(n.get("setup")), SQL: p.statements(p.need(n, "sql", "select count(*) from fact_sales"))},
	}
	if t.After != "" && !t.Schedule.IsZero() {
		p.report(n.get("after").line, fmt.Sprintf("the %s %q has both after and a schedule", kind, t.Name), "keep one of the two")
	}
	return t
}

// reference reads the name of something else in the feed.
func (p *parser) reference(n *node, what string, known []string) string {
	name, ok := p.text(n)
	if !ok || slices.Contains(known, name) {
		return name
	}
	remedy := "add it to this feed"
	if len(known) > 0 {
		remedy = suggest(name, known)
	}
	p.report(n.line, fmt.Sprintf("%s: %q is no %s of this feed", n.key, name, what), remedy)
	return ""
}

// orderJobs puts each job after the one that it follows.
func (p *parser) orderJobs(jobs *node) {
	f := p.feed
	depths := map[string]int{}
	for _, t := range f.Tasks {
		for leader := f.Task(Job, t.After); leader != nil && depths[t.Name] <= len(f.Tasks); leader = f.Task(Job, leader.After) {
			if depths[t.Name]++; leader.Name == t.Name && t.After != "" {
				p.report(jobs.get(t.Name, "after").line, fmt.Sprintf("the job %q follows itself, through %q", t.Name, t.After), "give one job of the circle a schedule")
				break
			}
		}
	}
	slices.SortStableFunc(f.Tasks, func(a, b Task) int { return cmp.Compare(depths[a.Name], depths[b.Name]) })
}

func (p *parser) metric(n *node, leaders, jobs []string) Task {
	t := p.task(n, Metric, defaultMetricTimeout, leaders)
	if sql := t.Script.SQL; len(sql) > 1 || len(sql) == 1 && !slices.Contains([]string{"select", "with", "values"}, sql[0].Verb()) {
		p.report(sql[len(sql)-1].Line, fmt.Sprintf("the sql of the metric %q is not one query", t.Name), "write one SELECT, and leave changes to a job")
	}
	t.Keep = cmp.Or(p.age(n.get("keep")), defaultMetricKeep)
	t.Window = cmp.Or(p.number(n.get("window"), 1, maxWindow), defaultWindow)
	for _, entry := range p.entries(n.get("alerts"), "too_many: value > 100") {
		t.Alerts = append(t.Alerts, p.alert(entry, jobs))
	}
	return t
}

// alert reads an expression, or a mapping that has one.
func (p *parser) alert(n *node, jobs []string) Alert {
	p.name(n, "alert", maxTableNameBytes, nil)
	a, when := Alert{Name: n.key}, n
	if n.shape == shapeMapping {
		p.mapping(n, "when", "for", "description", "run", "run_on_resolve")
		when, a.For = p.need(n, "when", "value > 100"), p.age(n.get("for"))
		a.Run, a.RunOnResolve = p.reference(n.get("run"), "job", jobs), p.reference(n.get("run_on_resolve"), "job", jobs)
		if description := n.get("description"); p.is(description, shapeScalar, putInQuotes) {
			a.Description = strings.TrimSpace(description.text)
		}
	}
	if text, ok := p.text(when); ok {
		var mistakes Problems
		a.When, mistakes = compileExpr(text, figureColumns, Type{Kind: Bool})
		for _, m := range mistakes {
			p.report(when.line, fmt.Sprintf("alert %q: %s", a.Name, m.Text), "write a condition on value, previous, mean or label, such as value > 2 * mean")
		}
	}
	return a
}

func (p *parser) notify(n *node) *NATSSource {
	if !p.mapping(n, "nats") {
		return nil
	}
	return p.natsDestination(p.need(n, "nats", "{stream: ALERTS, subject: alerts}"))
}
