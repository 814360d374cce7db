package sink

import (
	"context"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
)

// stagedBytes is a query for what a feed's staging holds, as the bucket log counts it. Its marker is the feed.
const stagedBytes = "SELECT SUM(byte_count) FROM ctrl_bucket WHERE feed = ? AND " + isStaged

// IntakeHold says why the feed may take no message now, or nothing. A stagingCap of zero is none.
// HoldRejects comes last, since not every source heeds it.
func (f *Feed) IntakeHold(ctx context.Context, stagingCap int64) (HoldKind, error) {
	var staged int64
	verbs, err := pausesOf(ctx, f.store.read, f.Name, "")
	if err == nil && stagingCap > 0 {
		err = f.store.read.one(ctx, stagedBytes, args{f.Name}, &staged)
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("read the pauses and brakes: %w", err)
	case slices.Contains(verbs, Pause):
		return HoldPaused, nil
	case overCap(staged, stagingCap):
		return HoldStaging, nil
	case slices.Contains(verbs, Brake):
		return HoldRejects, nil
	default:
		return "", nil
	}
}

func overCap(staged, stagingCap int64) bool { return stagingCap > 0 && staged >= stagingCap }

// brakeOnRejects pauses the feed, in the bucket's own transaction, once some run of buckets that ends with this one
// has a surplus of rejects as large as the load allows.
//
// The largest surplus of such a run is that of the feed's totals, less the lowest that this has ever been. It rises
// only with a bucket of mostly rejects, so no other bucket has anything to note.
func (w *loadWriter) brakeOnRejects(ctx context.Context, tx *transaction) error {
	own := w.load.Summary.RejectSurplus()
	if w.load.RejectBrake == 0 || own <= 0 {
		return nil
	}
	var totals bucketer.Tally
	var floor *int64
	err := tx.one(ctx, "SELECT "+tallyColumns+", reject_floor FROM ctrl_feed WHERE feed = ?", args{w.feed.Name}, append(tallyFields(&totals), &floor)...)
	if err != nil {
		return err
	}
	lowest := totals.RejectSurplus() - own
	if floor != nil {
		lowest = min(lowest, *floor)
	}
	if surplus := totals.RejectSurplus() - lowest; surplus >= w.load.RejectBrake {
		reason := fmt.Sprintf("up to bucket %d, rejects outnumbered the other messages by %d", w.load.ID, surplus)
		_, err = tx.pause(ctx, w.feed.Name, Action{Verb: Brake, Author: Author{By: "bucketgate", Reason: reason}, At: w.feed.store.Now()})
		return err
	}
	return tx.exec(ctx, "UPDATE ctrl_feed SET reject_floor = ? WHERE feed = ?", lowest, w.feed.Name)
}

// forgetRejects makes the brake count anew.
func (tx *transaction) forgetRejects(ctx context.Context, feed string) error {
	return tx.exec(ctx, "UPDATE ctrl_feed SET reject_floor = NULL WHERE feed = ?", feed)
}
