package schema

import (
	"testing"
	"time"
)

func TestBoundsInOddZones(t *testing.T) {
	for _, c := range []struct {
		zone      string
		period    Period
		at, start string
		length    time.Duration
	}{
		{"Europe/Berlin", Day, "2026-10-25T12:00:00Z", "2026-10-24T22:00:00Z", 25 * time.Hour},
		{"Europe/Berlin", Hour, "2026-10-25T01:30:00Z", "2026-10-25T01:00:00Z", time.Hour},
		{"Europe/Berlin", Day, "2040-12-31T12:00:00Z", "2040-12-30T23:00:00Z", 24 * time.Hour},
		{"Asia/Kathmandu", Hour, "2026-03-01T12:00:00Z", "2026-03-01T11:15:00Z", time.Hour},
		{"Australia/Adelaide", Hour, "2050-01-01T00:10:00Z", "2049-12-31T23:30:00Z", time.Hour},
		{"Australia/Lord_Howe", Hour, "2026-10-03T15:40:00Z", "2026-10-03T15:30:00Z", 30 * time.Minute},
		{"America/Sao_Paulo", Day, "2018-11-04T12:00:00Z", "2018-11-04T03:00:00Z", 23 * time.Hour},
		{"America/Havana", Day, "2023-11-05T05:30:00Z", "2023-11-05T04:00:00Z", 25 * time.Hour},
		{"Pacific/Apia", Month, "2011-12-15T00:00:00Z", "2011-12-01T10:00:00Z", 30 * 24 * time.Hour},
		{"America/St_Johns", Day, "2006-10-29T03:00:00Z", "2006-10-29T02:30:00Z", 25 * time.Hour},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		at, _ := time.Parse(time.RFC3339, c.at)
		if start, end := c.period.Bounds(at, zone); start.Format(time.RFC3339) != c.start || end.Sub(start) != c.length {
			t.Errorf("the %s of %s in %s is %s to %s", c.period, c.at, c.zone, start, end)
		}
	}
}

func TestDaysThatStartAfterMidnight(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		period    Period
		at, start string
		length    time.Duration
	}{
		{Day, "2026-03-29T01:00:00Z", "2026-03-29T01:00:00Z", 23*time.Hour + 30*time.Minute}, // 02:30 is skipped
		{Day, "2026-10-25T01:10:00Z", "2026-10-25T00:30:00Z", 25 * time.Hour},                // 02:10 comes again
		{Week, "2026-03-30T00:29:00Z", "2026-03-23T01:30:00Z", 167 * time.Hour},
		{Month, "2026-03-01T01:29:00Z", "2026-02-01T01:30:00Z", 28 * 24 * time.Hour},
	} {
		at, _ := time.Parse(time.RFC3339, c.at)
		calendar := Calendar{Period: c.period, Zone: zone, DayStarts: 2*time.Hour + 30*time.Minute}
		if start, end := calendar.Bounds(at); start.Format(time.RFC3339) != c.start || end.Sub(start) != c.length {
			t.Errorf("the %s of %s is %s to %s", c.period, c.at, start, end)
		}
	}
}
