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

	// By these times from now, the second stage and both later ones are due.
	DayDue     = 2 * time.Hour
	HistoryDue = 5000 * time.Hour
)

// LiveViews are the views of LiveFeed, from the freshest on.
var LiveViews = []string{"{live_hour}", "{live_day}", "{live_history}"}

// MoveIn makes the moves that will be due after a while.
func MoveIn(g *Gateway, after time.Duration) []realtime.Move {
	g.Helper()
	moves, err := realtime.NewMovers(g.Feed)[0].MoveDue(g.Ctx, g.Store.Now().Add(after))
	g.Must(err)
	return moves
}

// ExpectLevels finds the sales up to each number in the views, from the freshest on.
func ExpectLevels(s *Site, last ...int) {
	s.Helper()
	for i, view := range LiveViews {
		s.Expect("SELECT txn FROM "+view, Numbers(1, last[i])...)
	}
}
