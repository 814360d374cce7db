package schema

import (
	"time"

	"github.com/bucketgate/bucketgate/schema/internal/zones"
)

// Stage is one level of freshness of a realtime deliverer.
type Stage struct {
	Name  string
	View  string        // shows the rows of this stage and of all later ones
	Every time.Duration // how often it takes the rows of the stage before it; the first stage takes buckets
}

// LastRefresh returns when the stage was last due, counting whole intervals on a zone's clock: 24h is midnight.
func (s Stage) LastRefresh(now time.Time, zone *time.Location) time.Time {
	return zones.Truncate(now.In(zone), s.Every).In(now.Location())
}
