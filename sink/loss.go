package sink

import (
	"context"
	"strings"
	"time"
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

// missedAt is read from the alert, which is the only record of missed changes: they have no numbers.
func (s *Store) missedAt(ctx context.Context, feed string) (at time.Time, err error) {
	err = s.read.one(ctx, "SELECT MIN(since) FROM ctrl_alert WHERE state = 'firing' AND "+isAlert, args{feed, "", MissedAlert, ""}, &at)
	return at, err
}

func (s FeedStatus) describeMiss() string {
	return "the changes of the table that were not captured, as found at " + s.MissedAt.Format(time.RFC3339)
}

func (a Alert) isLoss() bool { return a.Metric == "" && (a.Name == lostAlert || a.Name == MissedAlert) }

// AcceptLoss records that an operator has accounted for a feed's gaps and missed changes, and clears them. It returns
// a description of what was accepted, which is empty if nothing was lost. A gap that is found meanwhile stays.
func (s *Store) AcceptLoss(ctx context.Context, feed string, author Author) (accepted []string, err error) {
	status, err := s.Status(ctx, feed)
	if err != nil {
		return nil, err
	}
	if accepted = status.DescribeGaps(); !status.MissedAt.IsZero() {
		accepted = append(accepted, status.describeMiss())
	}
	if len(accepted) == 0 {
		return nil, nil
	}
	return accepted, s.control(ctx, feed, "", func(tx *transaction) error {
		for _, gap := range status.Gaps {
			if err := tx.removeGap(ctx, feed, gap); err != nil {
				return err
			}
		}
		seen := func(a Alert) bool { return a.isLoss() && (a.Name == lostAlert || a.Since.Equal(status.MissedAt)) }
		if err := s.resolveAlerts(ctx, tx, feed, seen, "accepted by "+author.By); err != nil {
			return err
		}
		return tx.record(ctx, feed, Action{Verb: AcceptLoss, Detail: strings.Join(accepted, "; "), Author: author, At: s.Now()})
	})
}
