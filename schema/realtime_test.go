package schema

import (
	"testing"
	"time"
)

func TestStagesAreRefreshedByTheClockOfTheirZone(t *testing.T) {
	zone := time.FixedZone("", 5*3600+1800)
	now := time.Date(2026, time.March, 1, 2, 7, 9, 0, zone)
	for every, want := range map[time.Duration]string{5 * time.Second: "02:07:05", time.Hour: "02:00:00", 24 * time.Hour: "00:00:00"} {
		if got := (Stage{Every: every}).LastRefresh(now.UTC(), zone).In(zone).Format(time.DateTime); got != "2026-03-01 "+want {
			t.Errorf("every %s was last due at %s, want %s", every, got, want)
		}
	}
}
