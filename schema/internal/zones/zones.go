// Package zones finds a time zone's offsets and when they change. It reads no clock.
package zones

import "time"

// Offset returns the seconds by which t is ahead of UTC.
func Offset(t time.Time) int64 {
	_, seconds := t.Zone()
	return int64(seconds)
}

// NextChange returns the end of the period in which t's UTC offset is valid, or zero if the offset never changes.
func NextChange(t time.Time) time.Time {
	_, until := t.ZoneBounds()
	if !until.IsZero() && !until.After(t) {
		// For zones defined by a rule, ZoneBounds reports the end of a leap year one day early.
		return until.Add(24 * time.Hour)
	}
	return until
}

// Truncate is time.Time.Truncate by the wall clock of t's zone.
func Truncate(t time.Time, length time.Duration) time.Time {
	offset := time.Duration(Offset(t)) * time.Second
	return t.Add(offset).Truncate(length).Add(-offset)
}
