package bucketer_test

import (
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
)

func TestWhetherAQueueWasMadeAgain(t *testing.T) {
	const hour = int64(time.Hour)
	p := bucketer.Progress{Created: hour, MarkedAt: 5 * hour, Passed: 100, Stored: 100}
	for name, c := range map[string]struct {
		mark bucketer.Mark
		want bool
	}{
		"the same":                              {bucketer.Mark{Created: hour, Born: hour, Stamp: 8 * hour, First: 101, Stored: 120}, false},
		"made again":                            {bucketer.Mark{Created: 6 * hour, Born: 6 * hour, Stamp: 8 * hour, First: 101, Stored: 120}, true},
		"made again under a clock set back":     {bucketer.Mark{Created: 3 * hour, Born: 3 * hour, Stamp: 8 * hour, First: 1, Stored: 20}, true},
		"and grown while that is still behind":  {bucketer.Mark{Created: 3 * hour, Born: 3 * hour, Stamp: 4 * hour, First: 1, Stored: 120}, true},
		"dated by a restart of its server":      {bucketer.Mark{Created: 3 * hour, Born: 3 * hour, Stamp: 8 * hour, First: 101, Stored: 120}, false},
		"restored":                              {bucketer.Mark{Created: 7 * hour, Born: 2 * hour, Stamp: 8 * hour, First: 1, Stored: 80}, false},
		"restored with only unread messages":    {bucketer.Mark{Created: 7 * hour, Born: 6 * hour, Stamp: 8 * hour, First: 101, Stored: 120}, false},
		"made again, and restored after a time": {bucketer.Mark{Created: 7 * hour, Born: 6 * hour, Stamp: 8 * hour, First: 50, Stored: 120}, true},
	} {
		if got := p.Reborn(c.mark); got != c.want {
			t.Errorf("%s: reborn is %t", name, got)
		}
	}
}
