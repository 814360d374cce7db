package timepart

import (
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// interval is the times from start up to, but not including, end.
type interval struct{ start, end time.Time }

// spanning returns the interval from one instant to another, both included.
func spanning(first, last time.Time) interval { return interval{first, last.Add(sqldb.Tick)} }

func (i interval) contains(other interval) bool {
	return !other.start.Before(i.start) && !other.end.After(i.end)
}

func (i interval) equal(other interval) bool {
	return i.start.Equal(other.start) && i.end.Equal(other.end)
}

func (i interval) intersect(other interval) interval {
	return interval{sqldb.Later(i.start, other.start), earlier(i.end, other.end)}
}

// piecesWithout returns how many pieces of i remain when part is removed: 0, 1 or 2.
func (i interval) piecesWithout(part interval) (pieces int) {
	if part.start.After(i.start) {
		pieces++
	}
	if part.end.Before(i.end) {
		pieces++
	}
	return pieces
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
