package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/dedupe"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// replayKeys is what a replay needs to judge its bucket's repeats anew, as of the time when it was first loaded.
type replayKeys struct {
	window  dedupe.KeyWindow
	history map[int]bucketer.History
	earlier bucketer.Verdicts
}

// readHistory comes before the replay changes anything of its bucket.
func (w *replayWriter) readHistory(ctx context.Context, tx *sqldb.Tx) error {
	held, err := w.KeyStore.ReadHolding(ctx, tx.Runner, w.was, w.replay.Contents)
	if err != nil {
		return err
	}
	if w.done.WasMissing && w.Feed.Dedupe != nil {
		for _, number := range w.KeyStore.MendedRejects(w.replay.Original, w.replay.Contents) {
			held.Rejects[number] = w.dedupe.window.FirstCame
		}
	}
	history := map[int]bucketer.History{}
	for e := range w.replay.Contents.Entries() {
		if dedupe.HasNumber(w.replay.Yielded.Messages, e.Number) {
			held.Verdicts[e.Number-1] = bucketer.LateResend
		}
		verdict := held.Verdicts[e.Number-1]
		h := bucketer.History{Loaded: held.Certain && verdict == bucketer.Loaded, Resend: verdict.IsResend()}
		h.FirstCame, h.Reject = held.Rejects[e.Number]
		if !h.Reject && (verdict == bucketer.LateResend || reject.IsReplay(e.Receipt.Scope) || dedupe.MayBeCorrected(w.Feed, w.was)) {
			h.FirstCame = w.dedupe.window.FirstCame
		}
		history[e.Number] = h
	}
	w.dedupe.history, w.dedupe.earlier = history, held.Verdicts
	return nil
}

// claimKeys judges the bucket against the others within its window, before and after it.
func (w *replayWriter) claimKeys(ctx context.Context, tx *sqldb.Tx) error {
	f, history := w.KeyStore, w.dedupe.history
	w.Keys.Dedupe = bucketer.Dedupe{Bucket: w.Load.ID, At: w.replay.EndedAt, History: history, Replay: true}
	w.Keys.Copies = w.dedupe.window.Copies
	w.Keys.Fixed = w.replay.Deliverer != "" // the others keep what they have
	if w.done.Retracted {
		// Its messages give no rows, so they need not give way to their corrected copies.
		for number, h := range history {
			h.Loaded = !h.Resend
			history[number] = h
		}
	}
	hasResends := slices.ContainsFunc(w.dedupe.earlier, bucketer.Verdict.IsResend)
	if w.done.WasMissing { // it may have absent keys
		if err := dedupe.ReleaseKeys(ctx, f.Feed, tx, w.replay.Bucket); err != nil {
			return err
		}
	}
	if err := w.judge(ctx, tx); err != nil {
		return err
	}
	for number, r := range w.Bucket.Rejects() {
		if history[number].Loaded && w.Keys.Verdicts[number-1].IsResend() && len(w.done.PassedOver) > 0 {
			return sqldb.Refusal(fmt.Sprintf("the feed now rejects a message whose rows %s keeps (%s: %s); mend the feed file", w.done.PassedOver[0].Deliverer, r.Origin, r.Reason))
		}
	}
	for i, verdict := range w.Keys.Verdicts {
		h := history[i+1]
		wasOut := !h.FirstCame.IsZero() || !w.was.RetractedAt.IsZero()
		if verdict == bucketer.Resend && (wasOut && !h.Resend || w.dedupe.earlier[i] == bucketer.LateResend) {
			w.Keys.Verdicts[i], w.done.Yielded = bucketer.LateResend, append(w.done.Yielded, i+1)
		}
	}
	if f.Dedupe == nil && !hasResends && !slices.Contains(w.replay.Contents.Verdicts(), bucketer.Resend) {
		return tx.Exec(ctx, "DELETE FROM ctrl_dedupe_bucket WHERE bucket_id = ?", w.Load.ID)
	}
	for i := range w.Keys.Fresh {
		w.Keys.Fresh[i].Absent = w.done.Retracted
	}
	if err := f.StoreSightings(ctx, tx, w.Keys.Fresh, w.Keys.Found); err != nil {
		return err
	}
	return f.StoreVerdicts(ctx, tx, w.Load.ID, w.Keys.At, f.Store.Now().Add(dedupe.RecallTime), w.Keys.Verdicts)
}

// judge asks whether the window's keys are complete only if a resend has no original, since that reads all its buckets.
func (w *replayWriter) judge(ctx context.Context, tx *sqldb.Tx) (err error) {
	f := w.KeyStore
	w.Keys.Incomplete = true
	w.done.Unproven, err = f.Judge(ctx, tx.Runner, w.Bucket, &w.Keys)
	if err != nil || w.done.Unproven == 0 || f.Dedupe == nil {
		return err
	}
	w.Keys.Incomplete, err = f.LacksKeys(ctx, tx.Runner, w.Load.ID, w.dedupe.window)
	if err != nil || w.Keys.Incomplete {
		return err
	}
	w.done.Unproven, err = f.Judge(ctx, tx.Runner, w.Bucket, &w.Keys)
	return err
}
