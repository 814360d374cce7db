package rig

import (
	"github.com/bucketgate/bucketgate/sink/control/action"
)

// Operator is the author of the tests' pauses and settings.
var Operator = action.Author{By: "ops@host", Reason: "it's <late>"}

// Pause pauses a deliverer, or the feed's intake if the name is empty.
func Pause(g *Gateway, deliverer string) (changed bool) {
	g.Helper()
	changed, err := action.Pause(g.Ctx, g.Store, g.Feed.Name, deliverer, Operator)
	g.Must(err)
	return changed
}

// Resume ends a Pause.
func Resume(g *Gateway, deliverer string) (changed bool) {
	g.Helper()
	changed, err := action.Resume(g.Ctx, g.Store, g.Feed.Name, deliverer, Operator)
	g.Must(err)
	return changed
}
