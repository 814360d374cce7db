package load

import (
	"context"
	"fmt"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// brakeOnRejects pauses the feed, in the bucket's own transaction, once some run of buckets that ends with this one
// has a surplus of rejects as large as the load allows.
//
// The largest surplus of such a run is that of the feed's totals, less the lowest that this has ever been. It rises
// only with a bucket of mostly rejects, so no other bucket has anything to note.
func (w *Writer) brakeOnRejects(ctx context.Context, tx *sqldb.Tx) error {
	own := w.Load.Summary.RejectSurplus()
	if w.Load.RejectBrake == 0 || own <= 0 {
		return nil
	}
	var totals bucketer.Tally
	var floor *int64
	err := tx.One(ctx, "SELECT "+bucketlog.TallyColumns+", reject_floor FROM ctrl_feed WHERE feed = ?", sqldb.Args{w.Feed.Name}, append(bucketlog.TallyFields(&totals), &floor)...)
	if err != nil {
		return err
	}
	lowest := totals.RejectSurplus() - own
	if floor != nil {
		lowest = min(lowest, *floor)
	}
	if surplus := totals.RejectSurplus() - lowest; surplus >= w.Load.RejectBrake {
		reason := fmt.Sprintf("up to bucket %d, rejects outnumbered the other messages by %d", w.Load.ID, surplus)
		_, err = action.AddPause(ctx, tx, w.Feed.Name, action.Action{Verb: action.Braked, Author: action.Author{By: "bucketgate", Reason: reason}, At: w.Feed.Store.Now()})
		return err
	}
	return tx.Exec(ctx, "UPDATE ctrl_feed SET reject_floor = ? WHERE feed = ?", lowest, w.Feed.Name)
}

// noteSampling lets a status find the last bucket that was sampled without searching the log.
func (w *Writer) noteSampling(ctx context.Context, tx *sqldb.Tx) error {
	if w.Bucket.Sample == bucketer.All || w.Load.Summary.Messages == 0 {
		return nil
	}
	return tx.Exec(ctx, "UPDATE ctrl_feed SET sampled_bucket_id = ? WHERE feed = ?", w.Load.ID, w.Feed.Name)
}
