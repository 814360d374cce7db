package status

import (
	"fmt"
	"time"
)

// LostMessages counts the missing messages that certainly belonged to this feed.
func (s Summary) LostMessages() int64 { return s.messagesInGaps(false) }

// MaybeLostMessages counts the missing messages that may have belonged either to this feed or to another subject of its
// stream.
func (s Summary) MaybeLostMessages() int64 { return s.messagesInGaps(true) }

func (s Summary) messagesInGaps(possible bool) (n int64) {
	for _, gap := range s.Gaps {
		if gap.Possible == possible {
			n += gap.Last - gap.First + 1
		}
	}
	return n
}

// DescribeMiss returns a line for operators that says when a captured table was found to have missed changes.
func (s Summary) DescribeMiss() string {
	return "the changes of the table that were not captured, as found at " + s.MissedAt.Format(time.RFC3339)
}

// GapsShown is how many gaps a report lists. There can be thousands when several gateways share a queue.
const GapsShown = 10

// DescribeGaps returns one line for each of the first GapsShown gaps, and one line that sums up the rest.
func (s Summary) DescribeGaps() (lines []string) {
	var messages int64
	for i, gap := range s.Gaps {
		messages += gap.Last - gap.First + 1
		if i < GapsShown {
			lines = append(lines, gap.String())
		}
	}
	if more := len(s.Gaps) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more gaps, %d messages in all; `bucketgate status --json` lists them",
			more, messages))
	}
	return lines
}
