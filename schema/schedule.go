package schema

import (
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// cronParser reads a line as crontab does: with both a day of the month and a weekday, either will do.
var cronParser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom).
	WithMaxSearchYears(8) // the longest wait for a 29th of February

// Schedule is an interval or a cron line. The zero value is neither.
type Schedule struct {
	Every time.Duration

	line  string // of cron
	times cron.Schedule
	zone  *time.Location
}

// IsZero reports whether there is no schedule.
func (s Schedule) IsZero() bool { return s.Every == 0 && s.line == "" }

func (s Schedule) String() string {
	if s.line != "" {
		return fmt.Sprintf("cron %s in %s", s.line, s.zone)
	}
	return "every " + s.Every.String()
}

// Next returns the first turn after a time. An interval counts from that time.
func (s Schedule) Next(after time.Time) time.Time {
	if s.line == "" {
		return after.Add(s.Every)
	}
	next := s.times.Next(after.In(s.zone))
	for s.namesHours() && isRepeated(next) {
		next = s.times.Next(next)
	}
	return next.UTC()
}

// namesHours tells a line for certain times of day from one that runs around the clock.
func (s Schedule) namesHours() bool {
	fields := strings.Fields(s.line)
	if len(fields) == 1 {
		return s.line != "@hourly"
	}
	return !strings.HasPrefix(fields[1], "*")
}

// isRepeated reports whether clocks have gone back, and show a time for the second time.
func isRepeated(t time.Time) bool {
	change, _ := t.ZoneBounds()
	if change.IsZero() {
		return false
	}
	_, before := change.Add(-time.Second).Zone()
	_, after := t.Zone()
	return t.Sub(change) < time.Duration(before-after)*time.Second
}

// schedule reads the keys every and cron of a mapping, which may have neither.
func (p *parser) schedule(n *node) Schedule {
	s, line := Schedule{Every: p.age(n.get("every"))}, n.get("cron")
	text, ok := p.text(line)
	if !ok {
		return s
	}
	if n.get("every") != nil {
		p.report(line.line, n.key+" has both every and cron", "keep one of the two")
	}
	const remedy = `write minute, hour, day, month and weekday, in quotes: "0 3 * * *", say`
	s.line, s.zone = strings.Join(strings.Fields(text), " "), p.feed.Zone
	var err error
	switch s.times, err = cronParser.Parse(s.line); {
	case strings.Contains(s.line, "TZ="):
		p.report(line.line, fmt.Sprintf("cron %q names a time zone", text), "remove it; the line is read in the feed's timezone")
	case strings.HasPrefix(s.line, "@every"):
		p.report(line.line, fmt.Sprintf("cron %q is an interval", text), "use the key every for that")
	case err != nil:
		p.report(line.line, fmt.Sprintf("cron %q: %v", text, err), remedy)
	case s.times.Next(time.Unix(0, 0).UTC()).IsZero():
		p.report(line.line, fmt.Sprintf("cron %q never comes", text), remedy)
	}
	return s
}
