package bucketer

import (
	"time"

	"github.com/bucketgate/bucketgate/schema"
)

// Calendar finds the starts of periods. It caches the last period, so it is fast for times that are nearly in order.
type Calendar struct {
	Period schema.Period
	Zone   *time.Location

	start, end int64
}

// Start returns the start of the period that contains an instant. Both are microseconds since 1970.
func (c *Calendar) Start(instant int64) int64 {
	if instant < c.start || instant >= c.end {
		start, end := c.Period.Bounds(time.UnixMicro(instant), c.Zone)
		c.start, c.end = start.UnixMicro(), end.UnixMicro()
	}
	return c.start
}
