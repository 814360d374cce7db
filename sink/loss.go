package sink

import (
	"context"
	"strings"
)

// LostMessages counts the messages in the gaps that are certainly the feed's.
func (s FeedStatus) LostMessages() int64 { return s.messagesInGaps(false) }

// MaybeLostMessages counts those in the other gaps. Any number of them may have been the feed's.
func (s FeedStatus) MaybeLostMessages() int64 { return s.messagesInGaps(true) }

func (s FeedStatus) messagesInGaps(possible bool) (n int64) {
	for _, gap := range s.Gaps {
		if gap.Possible == possible {
			n += gap.Last - gap.First + 1
		}
	}
	return n
}

// AcceptLoss records that an operator has accounted for a feed's gaps, and removes them. It returns a description
// of what was accepted, which is empty if nothing was lost. A gap that is found meanwhile stays.
func (s *Store) AcceptLoss(ctx context.Context, feed string, author Author) (accepted []string, err error) {
	status, err := s.Status(ctx, feed)
	if accepted = status.DescribeGaps(); err != nil || len(accepted) == 0 {
		return nil, err
	}
	return accepted, s.control(ctx, feed, "", func(tx *transaction) error {
		for _, gap := range status.Gaps {
			if err := tx.removeGap(ctx, feed, gap); err != nil {
				return err
			}
		}
		return tx.record(ctx, feed, Action{Verb: AcceptLoss, Detail: strings.Join(accepted, "; "), Author: author, At: s.Now()})
	})
}
