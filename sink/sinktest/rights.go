package sinktest

import (
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control/heartbeat"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/migrate/preflight"
	"github.com/bucketgate/bucketgate/sink/target/realtime"
)

// RunGranted makes a feed's tables from its plan, and has another user run it with only what sink.Grants gives.
// Given the URL of the empty database, addUser makes that user, and returns its name and its URL.
func RunGranted(t *testing.T, h Harness, addUser func(url string) (name, userURL string)) { //nolint:thelper // as in Run
	s := newSite(t, h)
	file := edited("kind: fact", "kind: fact\n    partition: day") + "  live: {kind: realtime, stages: {hour: 1s, day: 1h}}\n"
	feeds := []*schema.Feed{s.parse(file)}
	user, userURL := addUser(s.url)
	plan, err := migrate.PlanEmpty(s.ctx, h.Database, s.url, feeds)
	s.must(err)
	grants, err := preflight.Grants(h.Database, s.url, user, feeds)
	s.must(err)
	s.runScript(plan)

	s.url = userURL
	if err := migrate.Prepare(s.ctx, s.open()); err == nil {
		s.Fatal("the user needs no grants")
	}
	s.runScript(grants)
	g := s.start(file)
	g.load(sales(1, 3)...)
	g.expectSales(3)
	s.equal("moves", g.moveIn(dayDue), []realtime.Move{{Stage: "day", Rows: 3}})
	s.must(heartbeat.Report(s.ctx, g.store, "sales", heartbeat.Gateway{Name: "granted"}))
	s.must(clean.Prune(s.ctx, g.feed, pruneAll))
	g.verify()

	_, err = migrate.Apply(s.ctx, g.store, s.parse(strings.Replace(file, "sales: count", "sales: count, most: max(qty)", 1)))
	if err == nil {
		s.Fatal("the user could alter an aggregate")
	}
	s.mentions(err.Error(), "till_hours")
}
