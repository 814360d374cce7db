package schema

import (
	"time"

	"github.com/bucketgate/bucketgate/schema/internal/zones"
)

// Period is the unit of local time, such as an hour or a day, by which aggregates and partitions group rows.
type Period string

// The periods.
const (
	Minute Period = "minute"
	Hour   Period = "hour"
	Day    Period = "day"
	Month  Period = "month"
)

// Periods lists the periods, shortest first.
var Periods = [...]Period{Minute, Hour, Day, Month}

// Bounds returns the first instant of the period that contains t in zone, and the first instant of the next. An hour
// that daylight saving repeats is two periods; a day is one, however long.
func (p Period) Bounds(t time.Time, zone *time.Location) (start, end time.Time) {
	t = t.In(zone)
	year, month, day := t.Date()
	months, days := 0, 1
	switch p {
	case Minute:
		return clockBounds(t, time.Minute)
	case Hour:
		return clockBounds(t, time.Hour)
	case Month:
		day, months, days = 1, 1, 0
	default:
	}
	nth := func(n int) time.Time { return dayStart(year, month+time.Month(n*months), day+n*days, zone) }
	start, end = nth(0), nth(1)
	if t.Before(end) {
		return start, end
	}
	// The clock was set back across midnight: the next period has already begun.
	return end, nth(2)
}

// clockBounds cuts by the wall clock, and again wherever the clock is changed.
func clockBounds(t time.Time, length time.Duration) (start, end time.Time) {
	start = zones.Truncate(t, length)
	end = start.Add(length)
	from, until := t.ZoneBounds()
	// ZoneBounds also reports the ends of a year, and changes of name, where the clock stays as it is.
	if !from.IsZero() && from.After(start) && zones.Offset(from.Add(-time.Second)) != zones.Offset(t) {
		start = from
	}
	if until.After(t) && until.Before(end) && zones.Offset(until) != zones.Offset(t) {
		end = until
	}
	return start.UTC(), end.UTC()
}

// dayStart finds the first instant of a date, also where midnight is skipped or repeated.
func dayStart(year int, month time.Month, day int, zone *time.Location) time.Time {
	midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	const furthestOffset = 16 * time.Hour
	for at := midnight.Add(-furthestOffset).In(zone); ; {
		_, seconds := at.Zone()
		start := midnight.Add(-time.Duration(seconds) * time.Second)
		if start.Before(at) {
			return at.UTC()
		}
		until := zones.NextChange(at)
		if until.IsZero() || start.Before(until) {
			return start
		}
		at = until
	}
}
