package rig

import (
	"time"

	"github.com/bucketgate/bucketgate/sink/target/realtime"
)

// A feed with real-time stages.
const (
	LiveSales = `
deliver:
  live:
    kind: realtime
    columns: [txn, till]
    stages: {hour: 1m, day: 1h, history: 2400h}
`
	LiveFeed = SalesColumns + LiveSales

	// Durations from now by which the second stage, and then all later stages, are due to move.
	DayDue     = 2 * time.Hour
	HistoryDue = 5000 * time.Hour
)

// LiveViews are the views of LiveFeed, from the freshest on.
var LiveViews = []string{"{live_hour}", "{live_day}", "{live_history}"}

// MoveIn runs the moves between stages that would be due after the given time.
func MoveIn(g *Gateway, after time.Duration) []realtime.Move {
	g.Helper()
	moves, err := realtime.NewMovers(g.Feed)[0].MoveDue(g.Ctx, g.Store.Now().Add(after))
	g.Must(err)
	return moves
}

// ExpectLevels checks that each view, freshest first, has the sales up to the corresponding number in last.
func ExpectLevels(s *Site, last ...int) {
	s.Helper()
	for i, view := range LiveViews {
		s.Expect("SELECT txn FROM "+view, Numbers(1, last[i])...)
	}
}
