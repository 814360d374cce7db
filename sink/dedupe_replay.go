package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
)

// replayKeys is what a replay needs to judge its bucket's repeats anew, as of the time when it was first loaded.
type replayKeys struct {
	window  keyWindow
	history map[int]bucketer.History
	earlier bucketer.Verdicts
}

// readHistory comes before the replay changes anything of its bucket.
func (w *replayWriter) readHistory(ctx context.Context, tx *transaction) error {
	held, err := w.feed.readHolding(ctx, tx.sqlRunner, w.was, w.replay.Contents)
	if err != nil {
		return err
	}
	if w.done.WasMissing && w.feed.Dedupe != nil {
		for _, number := range w.feed.mendedRejects(w.replay.Original, w.replay.Contents) {
			held.rejects[number] = w.dedupe.window.firstCame
		}
	}
	history := map[int]bucketer.History{}
	for e := range w.replay.Contents.Entries() {
		if hasNumber(w.replay.Yielded.Messages, e.Number) {
			held.verdicts[e.Number-1] = bucketer.LateResend
		}
		verdict := held.verdicts[e.Number-1]
		h := bucketer.History{Loaded: held.certain && verdict == bucketer.Loaded, Resend: verdict.IsResend()}
		h.FirstCame, h.Reject = held.rejects[e.Number]
		if !h.Reject && (verdict == bucketer.LateResend || isReplay(e.Receipt.Scope) || w.feed.mayBeCorrected(w.was)) {
			h.FirstCame = w.dedupe.window.firstCame
		}
		history[e.Number] = h
	}
	w.dedupe.history, w.dedupe.earlier = history, held.verdicts
	return nil
}

// mayBeCorrected reports whether copies of a bucket's messages may have been loaded after its window, and can be told
// from new messages that use their keys again.
func (f *Feed) mayBeCorrected(b Bucket) bool {
	return !b.RetractedAt.IsZero() && f.ComesFromBody(f.EventTime)
}

// claimKeys judges the bucket against the others within its window, before and after it.
func (w *replayWriter) claimKeys(ctx context.Context, tx *transaction) error {
	f, history := w.feed, w.dedupe.history
	w.keys.Dedupe = bucketer.Dedupe{Bucket: w.load.ID, At: w.replay.EndedAt, History: history, Replay: true}
	w.keys.Copies = w.dedupe.window.copies
	w.keys.Fixed = w.replay.Deliverer != "" // the others keep what they have
	if w.done.Retracted {
		// Its messages give no rows, so they need not give way to their corrected copies.
		for number, h := range history {
			h.Loaded = !h.Resend
			history[number] = h
		}
	}
	hasResends := slices.ContainsFunc(w.dedupe.earlier, bucketer.Verdict.IsResend)
	if w.done.WasMissing { // it may have absent keys
		if err := f.releaseKeys(ctx, tx, w.replay.Bucket); err != nil {
			return err
		}
	}
	if err := w.judge(ctx, tx); err != nil {
		return err
	}
	for number, r := range w.bucket.Rejects() {
		if history[number].Loaded && w.keys.verdicts[number-1].IsResend() && len(w.done.PassedOver) > 0 {
			return refusal(fmt.Sprintf("the feed now rejects a message whose rows %s keeps (%s: %s); mend the feed file", w.done.PassedOver[0].Deliverer, r.Origin, r.Reason))
		}
	}
	for i, verdict := range w.keys.verdicts {
		h := history[i+1]
		wasOut := !h.FirstCame.IsZero() || !w.was.RetractedAt.IsZero()
		if verdict == bucketer.Resend && (wasOut && !h.Resend || w.dedupe.earlier[i] == bucketer.LateResend) {
			w.keys.verdicts[i], w.done.Yielded = bucketer.LateResend, append(w.done.Yielded, i+1)
		}
	}
	if f.Dedupe == nil && !hasResends && !slices.Contains(w.replay.Contents.Verdicts(), bucketer.Resend) {
		return tx.exec(ctx, "DELETE FROM ctrl_dedupe_bucket WHERE bucket_id = ?", w.load.ID)
	}
	for i := range w.keys.fresh {
		w.keys.fresh[i].Absent = w.done.Retracted
	}
	if err := f.storeSightings(ctx, tx, w.keys.fresh, w.keys.found); err != nil {
		return err
	}
	return f.storeVerdicts(ctx, tx, w.load.ID, w.keys.At, f.store.Now().Add(recallTime), w.keys.verdicts)
}

// judge asks whether the window's keys are complete only if a resend has no original, since that reads all its buckets.
func (w *replayWriter) judge(ctx context.Context, tx *transaction) (err error) {
	f := w.feed
	w.keys.Incomplete = true
	w.done.Unproven, err = f.judge(ctx, tx.sqlRunner, w.bucket, &w.keys)
	if err != nil || w.done.Unproven == 0 || f.Dedupe == nil {
		return err
	}
	w.keys.Incomplete, err = f.lacksKeys(ctx, tx.sqlRunner, w.load.ID, w.dedupe.window)
	if err != nil || w.keys.Incomplete {
		return err
	}
	w.done.Unproven, err = f.judge(ctx, tx.sqlRunner, w.bucket, &w.keys)
	return err
}

// holding is what the warehouse has of an archived bucket's messages.
type holding struct {
	verdicts bucketer.Verdicts
	stored   bool // the verdicts were recorded, and not worked out from the archive and the log
	// certain says that the warehouse has the rows of exactly those that are Loaded.
	certain bool
	rejects map[int]time.Time
}

// readHolding takes the bucket's row of the log, which has only an ID if the warehouse lacks it or has forgotten it.
func (f *Feed) readHolding(ctx context.Context, r sqlRunner, b Bucket, contents *bucketer.Bucket) (h holding, err error) {
	h.verdicts = contents.Verdicts()
	stored, err := readVerdicts(ctx, r, b.ID, len(h.verdicts))
	if err != nil {
		return h, err
	}
	if h.rejects, err = readRejectTimes(ctx, r, b.ID); err != nil {
		return h, err
	}
	present := !b.EndedAt.IsZero() && b.RetractedAt.IsZero()
	if stored != nil {
		h.verdicts, h.stored, h.certain = stored, true, present
		return h, nil
	}
	transfers, err := readTransfers(ctx, r, b.ID)
	if err != nil {
		return h, err
	}
	var readable, possible int64
	for e := range contents.Entries() {
		_, moved := transfers[e.Number]
		_, rejected := h.rejects[e.Number]
		switch verdict := &h.verdicts[e.Number-1]; {
		case verdict.IsResend() || e.Shed:
		case moved || rejected:
			*verdict = bucketer.LeftOut
		case *verdict == bucketer.Loaded:
			readable, possible = readable+1, possible+1
		default:
			possible++
		}
	}
	// If neither count fits, the feed's filter has changed since.
	h.certain = present && (b.Loaded == readable || b.Loaded == possible)
	return h, nil
}

// readVerdicts returns nil if none are stored.
func readVerdicts(ctx context.Context, r sqlRunner, bucket int64, messages int) (bucketer.Verdicts, error) {
	var data []byte
	err := r.one(ctx, "SELECT "+r.dialect.Long("verdicts")+" FROM ctrl_dedupe_bucket WHERE bucket_id = ?", args{bucket}, &data)
	if errors.Is(err, errNoRow) || err == nil && len(data) == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	verdicts, err := bucketer.DecodeVerdicts(data, messages)
	if err != nil {
		return nil, refusal(err.Error())
	}
	return verdicts, nil
}

// lacksKeys reports whether some bucket of a window, other than the one given, may have keys that are not stored.
func (f *Feed) lacksKeys(ctx context.Context, r sqlRunner, bucket int64, window keyWindow) (bool, error) {
	if window.unreadable {
		return true, nil
	}
	var lacking int64
	err := r.bulk().one(ctx, `SELECT COUNT(*) FROM ctrl_bucket b WHERE feed = ? AND ended_at >= ? AND ended_at <= ? AND bucket_id <> ? AND loaded_count > 0
		AND NOT EXISTS (SELECT 1 FROM ctrl_dedupe_bucket k WHERE k.bucket_id = b.bucket_id AND k.keys_version = ?)`,
		args{f.Name, window.from, window.to, bucket, f.Version}, &lacking)
	if err != nil || lacking > 0 || !window.precedesArchive {
		return lacking > 0, err
	}
	// Buckets may have left both the archive and the log.
	forgotten, err := f.forgotten(ctx, r)
	if err != nil || forgotten == 0 {
		return false, err
	}
	var oldest time.Time
	err = r.one(ctx, "SELECT MIN(ended_at) FROM ctrl_bucket WHERE feed = ?", args{f.Name}, &oldest)
	return oldest.IsZero() || oldest.After(window.from), err
}
