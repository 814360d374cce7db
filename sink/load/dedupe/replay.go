package dedupe

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// Request is an archived bucket that is about to be replayed.
type Request struct {
	archiving.Original
	Contents *bucketer.Bucket
	// Revive is true if the bucket is to be loaded even though it was retracted.
	Revive  bool
	Yielded Yielded
}

// Yielded lists a bucket's rejected or retracted messages that stay excluded because the producer has sent them again.
// The copies may be in later buckets.
type Yielded struct {
	Messages []int
	At       time.Time // a time by which all the copies were loaded
}

// keyWindow is the period in which other copies of a bucket's messages may have been loaded.
type keyWindow struct {
	from, to        time.Time
	firstCame       time.Time // when the bucket's oldest message arrived
	unreadable      bool      // a bucket in the window cannot be read from the archive
	precedesArchive bool      // the window starts before the archive's first bucket
	// copies is what later buckets have loaded under the keys of the bucket's rejects.
	copies map[bucketer.Digest][]bucketer.Sighting
}

// Replay judges an archived bucket again, as of the time when it was first loaded. In each transaction the caller
// calls ReadHistory, then Judge, and then Store, all under the ledger's lock.
type Replay struct {
	keys    *Keys
	request Request
	window  keyWindow

	was     bucketlog.Bucket // the bucket's row of the log before the replay
	history map[int]bucketer.History
	earlier bucketer.Verdicts // the verdicts from before the replay
}

// Prepare restores the keys of the buckets around one that is to be replayed. It runs its own transactions.
func (rc *Recaller) Prepare(ctx context.Context, f *control.Feed, request Request) (*Replay, error) {
	k := rc.keysOf(f)
	r := &Replay{keys: k, request: request, window: keyWindow{firstCame: request.EndedAt}}
	if f.Dedupe == nil {
		return r, nil
	}
	verdicts, err := readVerdicts(ctx, f.Store.Read, request.ID, int(request.Contents.Tally().Messages))
	if err != nil {
		return nil, err
	}
	window := &r.window
	window.firstCame, window.unreadable = rc.oldestMessage(request.Original, request.Contents)
	reach := f.Dedupe.Within + clockSlack
	window.from, window.to = window.firstCame.Add(-reach), request.EndedAt.Add(reach)
	b, err := bucketlog.Get(ctx, f.Store.Read, request.ID)
	if err != nil && !errors.Is(err, bucketlog.ErrNotLogged) {
		return nil, err
	}
	window.copies, err = rc.copiesOfRejects(ctx, k, request, b.ID == 0)
	if err != nil {
		return nil, err
	}
	// A message that was rejected or retracted may have been sent again at any time since.
	if slices.Contains(verdicts, bucketer.LateResend) || request.Revive && mayBeCorrected(f, b) {
		window.to = sqldb.Later(window.to, f.Store.Now())
	}
	// The copies of yielded messages may be in buckets that the warehouse does not have yet.
	missingUpTo := request.ID
	if len(request.Yielded.Messages) > 0 {
		window.to, missingUpTo = sqldb.Later(window.to, request.Yielded.At), math.MaxInt64
	}
	window.precedesArchive = len(rc.Archive) == 0 || rc.Archive[0].StartedAt.After(window.from)
	unreadable, err := rc.recall(ctx, k, window.from, window.to, request.ID, missingUpTo)
	window.unreadable = window.unreadable || unreadable
	return r, err
}

// mayBeCorrected reports whether corrected copies of a bucket's messages may have been loaded after its window. That
// requires a retracted bucket, and an event time from the body, which distinguishes a copy from a new message with the
// same key.
func mayBeCorrected(f *control.Feed, b bucketlog.Bucket) bool {
	return !b.RetractedAt.IsZero() && f.ComesFromBody(f.EventTime)
}

// ReadHistory reads what has happened to each message so far. was is the bucket's row in the log. Call it before the
// transaction changes the bucket.
func (r *Replay) ReadHistory(ctx context.Context, tx *sqldb.Tx, was bucketlog.Bucket) error {
	f, contents := r.keys.feed, r.request.Contents
	known, err := r.keys.readRecorded(ctx, tx.Runner, was, contents)
	if err != nil {
		return err
	}
	r.was = was
	if r.wasMissing() && f.Dedupe != nil {
		for _, number := range r.keys.fixedRejects(r.request.Original, contents) {
			known.rejects[number] = r.window.firstCame
		}
	}
	r.history, r.earlier = map[int]bucketer.History{}, known.verdicts
	for e := range contents.Entries() {
		if hasNumber(r.request.Yielded.Messages, e.Number) {
			r.earlier[e.Number-1] = bucketer.LateResend
		}
		verdict := r.earlier[e.Number-1]
		h := bucketer.History{Loaded: known.certain && verdict == bucketer.Loaded, Resend: verdict.IsResend()}
		h.FirstCame, h.Reject = known.rejects[e.Number]
		if !h.Reject && (verdict == bucketer.LateResend || reject.IsReplay(e.Receipt.Scope) || mayBeCorrected(f, was)) {
			h.FirstCame = r.window.firstCame
		}
		r.history[e.Number] = h
	}
	return nil
}

func (r *Replay) wasMissing() bool { return r.was.EndedAt.IsZero() }

// Terms say how a bucket is replayed.
type Terms struct {
	// Fixed keeps the earlier verdicts, because some deliverers are not part of this replay.
	Fixed bool
	// Retracted is true if the bucket is only added to the ledger, and gives no rows.
	Retracted bool
}

// Outcome is what a replay has decided about a bucket.
type Outcome struct {
	Judgement *Judgement
	// Unproven counts the known resends that stay excluded only because they cannot be checked.
	Unproven int
	// Yielded has the numbers of the messages that stay out because of a later copy.
	Yielded []int
	// Unloaded is the first message that had rows, and is now rejected for its key. It is nil if there is none.
	Unloaded *bucketer.Reject

	retracted bool
}

// Judge compares what is left of the bucket with the other buckets in its window, before it and after it.
func (r *Replay) Judge(ctx context.Context, tx *sqldb.Tx, b *bucketer.Bucket, terms Terms) (out Outcome, err error) {
	j := &Judgement{keys: r.keys, input: bucketer.Dedupe{
		Bucket: r.request.ID, At: r.request.EndedAt, History: r.history, Copies: r.window.copies,
		Replay: true, Fixed: terms.Fixed,
	}}
	out = Outcome{Judgement: j, retracted: terms.Retracted}
	if terms.Retracted {
		// A retracted bucket gives no rows, so its messages cannot duplicate their corrected copies.
		for number, h := range r.history {
			h.Loaded = !h.Resend
			r.history[number] = h
		}
	}
	if r.wasMissing() { // a recall may have stored its keys as Absent
		if err := Release(ctx, tx, r.keys.feed, r.request.Bucket); err != nil {
			return out, err
		}
	}
	out.Unproven, err = r.decide(ctx, tx, j, b)
	if err != nil {
		return out, err
	}
	for number, rejected := range b.Rejects() {
		if r.history[number].Loaded && j.verdicts[number-1].IsResend() {
			out.Unloaded = rejected
			break
		}
	}
	for i, verdict := range j.verdicts {
		h := r.history[i+1]
		wasOut := !h.FirstCame.IsZero() || !r.was.RetractedAt.IsZero()
		if verdict == bucketer.Resend && (wasOut && !h.Resend || r.earlier[i] == bucketer.LateResend) {
			j.verdicts[i] = bucketer.LateResend
			out.Yielded = append(out.Yielded, i+1)
		}
	}
	return out, nil
}

// decide finds the bucket's repeats. It first assumes that some keys in the window are no longer stored. Finding out
// whether that is so reads all of the window's buckets, so it is done only if a known resend's original is not found.
func (r *Replay) decide(ctx context.Context, tx *sqldb.Tx, j *Judgement, b *bucketer.Bucket) (unproven int, err error) {
	j.input.Incomplete = true
	unproven, err = j.decide(ctx, tx.Runner, b)
	if err != nil || unproven == 0 || r.keys.feed.Dedupe == nil {
		return unproven, err
	}
	j.input.Incomplete, err = r.keys.lacksKeys(ctx, tx.Runner, r.request.ID, r.window)
	if err != nil || j.input.Incomplete {
		return unproven, err
	}
	return j.decide(ctx, tx.Runner, b)
}

// Store writes the keys and verdicts of an outcome.
func (r *Replay) Store(ctx context.Context, tx *sqldb.Tx, out Outcome) error {
	k, j, id := r.keys, out.Judgement, r.request.ID
	hasResends := slices.ContainsFunc(r.earlier, bucketer.Verdict.IsResend)
	if k.feed.Dedupe == nil && !hasResends && !slices.Contains(r.request.Contents.Verdicts(), bucketer.Resend) {
		return tx.Exec(ctx, "DELETE FROM ctrl_dedupe_bucket WHERE bucket_id = ?", id)
	}
	for i := range j.fresh {
		j.fresh[i].Absent = out.retracted
	}
	if err := k.storeSightings(ctx, tx, j.fresh, j.found); err != nil {
		return err
	}
	return k.storeVerdicts(ctx, tx, id, j.input.At, k.feed.Store.Now().Add(recallTime), j.verdicts)
}

// lacksKeys reports whether some bucket of a window, other than the one given, may have keys that are not stored.
func (k *Keys) lacksKeys(ctx context.Context, r sqldb.Runner, bucket int64, window keyWindow) (bool, error) {
	if window.unreadable {
		return true, nil
	}
	var lacking int64
	err := r.Bulk().One(ctx, `SELECT COUNT(*) FROM ctrl_bucket b WHERE feed = ? AND ended_at >= ? AND ended_at <= ?
		AND bucket_id <> ? AND loaded_count > 0
		AND NOT EXISTS (SELECT 1 FROM ctrl_dedupe_bucket k WHERE k.bucket_id = b.bucket_id AND k.keys_version = ?)`,
		sqldb.Args{k.feed.Name, window.from, window.to, bucket, k.feed.Version}, &lacking)
	if err != nil || lacking > 0 || !window.precedesArchive {
		return lacking > 0, err
	}
	// Buckets in the window may have been removed from both the archive and the log.
	prunedTo, err := k.feed.PrunedTo(ctx, r)
	if err != nil || prunedTo == 0 {
		return false, err
	}
	var oldest time.Time
	err = r.One(ctx, "SELECT MIN(ended_at) FROM ctrl_bucket WHERE feed = ?", sqldb.Args{k.feed.Name}, &oldest)
	return oldest.IsZero() || oldest.After(window.from), err
}
