// Package loss lets an operator accept a loss that a feed's status shows: gaps in a sequence, or changes that were
// not captured.
package loss

import (
	"context"
	"strings"

	"github.com/bucketgate/bucketgate/sink/alert"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/receipt"
	"github.com/bucketgate/bucketgate/sink/status"
)

// Accept records that an operator has accounted for a feed's gaps and missed changes, and clears them. It returns
// a description of what was accepted, which is empty if nothing was lost. A gap that is found meanwhile stays.
func Accept(ctx context.Context, s *sqldb.Store, feed string, author action.Author) (accepted []string, err error) {
	summary, err := status.Read(ctx, s, feed)
	if err != nil {
		return nil, err
	}
	accepted = summary.DescribeGaps()
	if !summary.MissedAt.IsZero() {
		accepted = append(accepted, summary.DescribeMiss())
	}
	if len(accepted) == 0 {
		return nil, nil
	}
	return accepted, action.Act(ctx, s, feed, "", func(tx *sqldb.Tx) error {
		for _, gap := range summary.Gaps {
			if err := receipt.RemoveGap(ctx, tx, feed, gap); err != nil {
				return err
			}
		}
		seen := func(a alert.Alert) bool {
			return a.IsLoss() && (a.Name == alert.MessagesLost || a.Since.Equal(summary.MissedAt))
		}
		if err := alert.Resolve(ctx, s, tx, feed, seen, "accepted by "+author.By); err != nil {
			return err
		}
		return action.Record(ctx, tx, feed, action.Action{
			Verb: action.LossAccepted, Detail: strings.Join(accepted, "; "), Author: author, At: s.Now(),
		})
	})
}
