package status

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/sink/alert"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/receipt"
)

// LostMessages counts the messages in the gaps that are certainly the feed's.
func (s Summary) LostMessages() int64 { return s.messagesInGaps(false) }

// MaybeLostMessages counts those in the other gaps. Any number of them may have been the feed's.
func (s Summary) MaybeLostMessages() int64 { return s.messagesInGaps(true) }

func (s Summary) messagesInGaps(possible bool) (n int64) {
	for _, gap := range s.Gaps {
		if gap.Possible == possible {
			n += gap.Last - gap.First + 1
		}
	}
	return n
}

func (s Summary) DescribeMiss() string {
	return "the changes of the table that were not captured, as found at " + s.MissedAt.Format(time.RFC3339)
}

// AcceptLoss records that an operator has accounted for a feed's gaps and missed changes, and clears them. It returns
// a description of what was accepted, which is empty if nothing was lost. A gap that is found meanwhile stays.
func AcceptLoss(ctx context.Context, s *sqldb.Store, feed string, author action.Author) (accepted []string, err error) {
	status, err := Read(ctx, s, feed)
	if err != nil {
		return nil, err
	}
	if accepted = status.DescribeGaps(); !status.MissedAt.IsZero() {
		accepted = append(accepted, status.DescribeMiss())
	}
	if len(accepted) == 0 {
		return nil, nil
	}
	return accepted, action.Act(ctx, s, feed, "", func(tx *sqldb.Tx) error {
		for _, gap := range status.Gaps {
			if err := receipt.RemoveGap(ctx, tx, feed, gap); err != nil {
				return err
			}
		}
		seen := func(a alert.Alert) bool {
			return a.IsLoss() && (a.Name == alert.MessagesLost || a.Since.Equal(status.MissedAt))
		}
		if err := alert.Resolve(ctx, s, tx, feed, seen, "accepted by "+author.By); err != nil {
			return err
		}
		return action.Record(ctx, tx, feed, action.Action{Verb: action.LossAccepted, Detail: strings.Join(accepted, "; "), Author: author, At: s.Now()})
	})
}

// GapsShown is how many gaps a report names. What one gateway among several has missed can be thousands of them.
const GapsShown = 10

// DescribeGaps gives a line for each of the first gaps, and one for the rest.
func (s Summary) DescribeGaps() (lines []string) {
	var messages int64
	for i, gap := range s.Gaps {
		if messages += gap.Last - gap.First + 1; i < GapsShown {
			lines = append(lines, gap.String())
		}
	}
	if more := len(s.Gaps) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more gaps, %d messages in all; `bucketgate status --json` lists them", more, messages))
	}
	return lines
}
