package sinktest

import (
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control/heartbeat"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/migrate/preflight"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/target/realtime"
)

// RunGranted creates a feed's tables from its plan, and runs the feed as a user who has only the rights in
// preflight.Grants. addUser creates that user in the database at url, and returns its name and its URL.
func RunGranted(t *testing.T, h rig.Harness, addUser func(url string) (name, userURL string)) { //nolint:thelper // as in Run
	s := rig.NewSite(t, h)
	file := rig.Edited("kind: fact", "kind: fact\n    partition: day") + "  live: {kind: realtime, stages: {hour: 1s, day: 1h}}\n"
	feeds := []*schema.Feed{s.Parse(file)}
	user, userURL := addUser(s.URL)
	plan, err := migrate.PlanEmpty(s.Ctx, h.Database, s.URL, feeds)
	s.Must(err)
	grants, err := preflight.Grants(h.Database, s.URL, user, feeds)
	s.Must(err)
	s.RunScript(plan)

	s.URL = userURL
	if err := migrate.Prepare(s.Ctx, s.Open()); err == nil {
		s.Fatal("the user needs no grants")
	}
	s.RunScript(grants)
	g := s.Start(file)
	g.Load(rig.Sales(1, 3)...)
	g.ExpectSales(3)
	s.Equal("moves", rig.MoveIn(g, rig.DayDue), []realtime.Move{{Stage: "day", Rows: 3}})
	s.Must(heartbeat.Report(s.Ctx, g.Store, "sales", heartbeat.Gateway{Name: "granted"}))
	s.Must(clean.Prune(s.Ctx, g.Feed, rig.PruneAll))
	g.Verify()

	_, err = migrate.Apply(s.Ctx, g.Store, s.Parse(strings.Replace(file, "sales: count", "sales: count, most: max(qty)", 1)))
	if err == nil {
		s.Fatal("the user could alter an aggregate")
	}
	s.Mentions(err.Error(), "till_hours")
}
