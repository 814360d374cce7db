package schema

import (
	"fmt"
	"math"
	"regexp"
	"time"
)

// withDays matches a sign, a number of days, and the smaller units after them.
var withDays = regexp.MustCompile(`^([+-]?)([0-9.]+)d([0-9.].*[a-z])?$`)

// ParseAge reads a length of time: whatever time.ParseDuration does, and days of 24 hours, as in 90d or 1d12h.
// So it takes zero and less, which the caller may have to refuse.
func ParseAge(text string) (time.Duration, error) {
	age, err := time.ParseDuration(text)
	if parts := withDays.FindStringSubmatch(text); parts != nil {
		if hours, invalid := time.ParseDuration(parts[2] + "h"); invalid == nil && hours <= math.MaxInt64/24 {
			age, err = time.ParseDuration(parts[1] + (24 * hours).String() + parts[3])
		}
	}
	if err != nil {
		return 0, fmt.Errorf("%q is not a length of time; write one such as %s", text, ageExamples)
	}
	return age, nil
}

const ageExamples = "500ms, 5s, 2h30m or 7d"

// age reads a length of time above zero.
func (p *parser) age(n *node) time.Duration {
	text, ok := p.text(n)
	age, err := ParseAge(text)
	if ok && (err != nil || age <= 0) {
		p.report(n.line, fmt.Sprintf("%s %q is not a length of time", n.key, text), "write one above zero, such as "+ageExamples)
	}
	return age
}
