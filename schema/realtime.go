package schema

import (
	"time"

	"github.com/bucketgate/bucketgate/schema/internal/zones"
)

// Realtime is a static table, the last of Stages, and the small ones that rows pass through on their way to it.
type Realtime struct {
	Columns []Column // without the event time, which every stage has
	Stages  []Stage  // the freshest first
}

// Stage is one level of freshness.
type Stage struct {
	Name  string
	View  string        // shows the rows of this stage and of all later ones
	Every time.Duration // it is refreshed: from the stage before it, or else from the buckets
}

// LastRefresh returns when the stage was last due, counting whole intervals on a zone's clock: 24h is midnight.
func (s Stage) LastRefresh(now time.Time, zone *time.Location) time.Time {
	return zones.Truncate(now.In(zone), s.Every).In(now.Location())
}
