package schema

import (
	"time"

	"github.com/bucketgate/bucketgate/schema/internal/zones"
)

// Stage is one level of freshness of a realtime deliverer.
type Stage struct {
	Name  string
	View  string        // the view over this stage and all later ones
	Every time.Duration // how often rows move in from the stage before; not for the first stage
}

// LastRefresh returns when the stage was last due. Intervals are aligned to the zone's clock, so 24h means midnight.
func (s Stage) LastRefresh(now time.Time, zone *time.Location) time.Time {
	return zones.Truncate(now.In(zone), s.Every).In(now.Location())
}
