package sink

import (
	"context"
	"fmt"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
)

// stagedBytes is what staging holds, as the bucket log counts it, of the feed f in ctrl_feed.
const stagedBytes = "(SELECT SUM(s.byte_count) FROM ctrl_bucket s WHERE s.feed = f.feed AND " + isStaged + ")"

// Controls are what bears on every loader of a feed.
type Controls struct {
	BucketSize  schema.BucketSize // as set; zero if none
	pausedBy    Verb              // Pause, or else Brake, or else empty
	stagedBytes int64
}

// controlColumns are the Controls of the feed f in ctrl_feed.
const controlColumns = `COALESCE(f.bucket_size, 0),
	COALESCE((SELECT MAX(a.verb) FROM ctrl_action a WHERE a.feed = f.feed AND a.in_force = 1 AND a.deliverer = ''), ''), ` + stagedBytes

func (c *Controls) fields() []any { return []any{&c.BucketSize, &c.pausedBy, &c.stagedBytes} }

// Controls is for a loader that has no ledger open. One that has gets them with each Refresh.
func (f *Feed) Controls(ctx context.Context) (c Controls, err error) {
	if err := f.store.read.one(ctx, "SELECT "+controlColumns+" FROM ctrl_feed f WHERE feed = ?", args{f.Name}, c.fields()...); err != nil {
		return c, fmt.Errorf("read the pauses and brakes: %w", err)
	}
	return c, nil
}

// Hold says why the feed may take no message now, or nothing. A stagingCap of zero is none.
// HoldRejects comes last, since not every source heeds it.
func (c Controls) Hold(stagingCap int64) HoldKind {
	switch {
	case c.pausedBy == Pause:
		return HoldPaused
	case overCap(c.stagedBytes, stagingCap):
		return HoldStaging
	case c.pausedBy == Brake:
		return HoldRejects
	default:
		return ""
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
