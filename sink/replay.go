package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
)

// DigestReach is how many buckets apart two copies of a message with a digest can lie in an archive.
// A queue resends only what is unacknowledged, which is a few buckets for each gateway.
const DigestReach = 64

// ErrRetracted says that a replay has left a retracted bucket as it is.
var ErrRetracted = errors.New("it is retracted")

// Replay is an archived bucket, read through the current feed.
type Replay struct {
	Original
	// Contents has every message of the archive's file, in order.
	Contents *bucketer.Bucket
	// Deliverer names the only one that is to get the bucket, or is empty.
	Deliverer string
	// Revive brings the bucket back if it is retracted.
	Revive bool
	// Yielded is what a replay in another warehouse has found, if this one has not read the bucket since.
	Yielded Yielded

	// The rest counts only where the warehouse lacks the bucket.

	// Transfers are its rejects that later buckets of the archive have taken.
	Transfers Transfers
	// Retracted brings back only its place in the ledger, short of Revive.
	Retracted bool
}

// Yielded are the rejected or retracted messages of a bucket that have given way to copies, which may be in later buckets.
type Yielded struct {
	Messages []int
	At       time.Time // the copies were loaded by then
}

// Replayed is what a replay did with a bucket.
type Replayed struct {
	Bucket int64 `json:"bucket_id"`
	bucketer.Tally
	// WasMissing says that the warehouse lacked the bucket.
	WasMissing bool `json:"was_missing"`
	// Retracted says that only the ledger has it.
	Retracted bool `json:"-"`
	// Elsewhere counts the archived messages that other buckets hold.
	Elsewhere int `json:"in_other_buckets"`
	// Unproven counts the messages that stay repeated because they have no key, or the keys of a bucket near this one are lost.
	Unproven int `json:"unproven_repeats"`
	// Yielded are the numbers of the messages that have given way to copies.
	Yielded []int `json:"-"`
	// PassedOver are the deliverers that cannot take the bucket back, and so do not get it again.
	PassedOver []Undoing `json:"passed_over"`
}

// ArchiveReplayer stages a feed's archived buckets again. It is not safe for concurrent use.
type ArchiveReplayer struct {
	Feed *Feed
	// Resent returns the digests of the first DigestReach buckets that this warehouse loaded itself. They may be
	// copies of an earlier warehouse's last messages, and the ledger keeps no digest for long.
	Resent func(context.Context) (*bucketer.Receipts, error)
	Keys   KeyRecaller

	ledger      *Ledger
	resent      *bucketer.Receipts // as of the ledger's opening; nil until it is needed
	unconfirmed []int64            // the latest commits that stored digests
}

// Replay stages a bucket anew under its own id, in one transaction. Each deliverer keeps the old rows until it takes
// the new ones. So a replay can be repeated, or cut short, without doubling or losing a row.
func (r *ArchiveReplayer) Replay(ctx context.Context, replay Replay) (Replayed, error) {
	for {
		done, err := r.attempt(ctx, replay)
		if err == nil {
			return done, nil
		}
		switch _, refused := errors.AsType[*RefusalError](err); {
		case errors.Is(err, errNoPartition):
			err = r.Feed.reopen(ctx, replay.Bucket)
		case errors.Is(err, errFenced):
			r.ledger, err = nil, nil
		case !refused && !errors.Is(err, ErrRetracted):
			r.ledger = nil // it may be behind a commit of its own
		}
		if err != nil {
			return Replayed{}, fmt.Errorf("replay bucket %d: %w", replay.ID, err)
		}
	}
}

func (r *ArchiveReplayer) attempt(ctx context.Context, replay Replay) (_ Replayed, err error) {
	if r.ledger == nil {
		if r.ledger, err = r.Feed.OpenLedger(ctx); err != nil {
			return Replayed{}, err
		}
		r.ledger.filesSeen, r.resent = math.MaxInt64, nil // it reads no file, and so can clash with no reader
	}
	if r.resent == nil && replay.Contents.Receipts().HasDigests() {
		if r.resent, err = r.Resent(ctx); err != nil {
			return Replayed{}, err
		}
	}
	window, err := r.Keys.prepare(ctx, r.Feed, replay)
	if err != nil {
		return Replayed{}, err
	}
	var w *replayWriter
	err = r.Feed.store.transact(ctx, dogged, func(tx *transaction) error {
		w = &replayWriter{loadWriter: loadWriter{Ledger: r.ledger, load: &Load{ID: replay.ID}}, replay: replay, resent: r.resent}
		w.dedupe.window = window
		return w.rewrite(ctx, tx)
	})
	if err != nil {
		return Replayed{}, err
	}
	for _, row := range w.stored {
		if err := r.ledger.learn(row); err != nil {
			return Replayed{}, err
		}
	}
	r.ledger.advance(w.load.commit)
	if w.done.WasMissing && w.bucket.Receipts().HasDigests() {
		err = r.confirmBehind(ctx, w.load.commit)
	}
	return w.done, err
}

// confirmBehind lets reinstated digests be pruned, but for the latest, whose messages the queue may hold still.
func (r *ArchiveReplayer) confirmBehind(ctx context.Context, commit int64) error {
	if r.unconfirmed = append(r.unconfirmed, commit); len(r.unconfirmed) <= DigestReach {
		return nil
	}
	oldest := r.unconfirmed[0]
	r.unconfirmed = r.unconfirmed[1:]
	if err := r.ledger.confirmDigests(ctx, oldest); err != nil {
		return err
	}
	// Only its own: those of a gateway beside it may be copies of messages that are still to be reinstated.
	r.ledger.mu.Lock()
	defer r.ledger.mu.Unlock()
	r.ledger.forget(oldest)
	return nil
}

// replayWriter is one transaction of a replay. Unlike a load it holds the ledger's lock throughout, since what it
// stages depends on what the warehouse has.
type replayWriter struct {
	loadWriter
	replay Replay
	resent *bucketer.Receipts
	dedupe replayKeys

	was    Bucket // its row of the log
	stored []receiptRow
	done   Replayed
	begun  []sending
}

func (w *replayWriter) rewrite(ctx context.Context, tx *transaction) (err error) {
	if err := w.feed.lockBucket(ctx, tx, w.load.ID); err != nil {
		return err
	}
	latest, err := w.catchUp(ctx, tx.sqlRunner, nil)
	if err != nil {
		return err
	}
	w.load.commit = latest + 1
	if w.was, err = w.feed.findPlace(ctx, tx, w.replay.Bucket); !w.was.RetractedAt.IsZero() && !w.replay.Revive {
		return ErrRetracted
	} else if err != nil {
		return err
	}
	w.done = Replayed{Bucket: w.load.ID, WasMissing: w.was.EndedAt.IsZero(), PassedOver: []Undoing{}}
	if err := w.readHistory(ctx, tx); err != nil {
		return err
	}
	prepare := w.supersede
	if w.done.WasMissing {
		prepare, w.done.Retracted = w.reinstate, w.replay.Retracted && !w.replay.Revive
	}
	for _, step := range []func(context.Context, *transaction) error{prepare, w.claimKeys, w.rewriteStaging, w.relog, w.checkSendings, w.reassign} {
		if err := step(ctx, tx); err != nil {
			return err
		}
	}
	return nil
}

// supersede opens the deliveries of a bucket that the warehouse has, and settles which messages take its place.
func (w *replayWriter) supersede(ctx context.Context, tx *transaction) error {
	if w.replay.Deliverer != "" && !w.was.RetractedAt.IsZero() {
		return refusal("it is retracted; first replay it to every deliverer")
	}
	keeper, err := w.reopenDeliveries(ctx, tx)
	if err != nil {
		return err
	}
	transfers, err := readTransfers(ctx, tx.sqlRunner, w.load.ID)
	if err != nil {
		return err
	}
	w.leaveOut(transfers)
	if err := w.feed.releaseKeys(ctx, tx, w.was); err != nil {
		return err
	}
	if keeper != "" {
		return w.keepRejects(ctx, tx, keeper)
	}
	return tx.exec(ctx, "DELETE FROM ctrl_reject WHERE bucket_id = ?", w.load.ID)
}

// reopenDeliveries names one of the feed's deliverers that keeps the bucket as it was, if any does.
func (w *replayWriter) reopenDeliveries(ctx context.Context, tx *transaction) (keeper string, err error) {
	id, only := w.load.ID, w.replay.Deliverer
	assignments, err := w.feed.assignments(ctx, tx.sqlRunner, id)
	if err != nil {
		return "", err
	}
	for _, a := range assignments {
		if err := w.noteSending(ctx, tx, a); err != nil {
			return "", err
		}
		why, leftOut := a.whyKept(w.was), only != "" && a.name != only
		if a.deliverer != nil && (leftOut || why != "") {
			keeper = cmp.Or(keeper, a.name)
		}
		switch {
		case leftOut:
		case why != "" && only != "":
			err = refusal(fmt.Sprintf("%s would have its rows twice: %s", only, why))
		case why != "":
			w.done.PassedOver = append(w.done.PassedOver, Undoing{Deliverer: a.name, Rows: a.held, Kept: true, Stays: why})
			err = tx.cancelReplacements(ctx, isDelivery, id, a.id)
		case a.deliverer == nil:
			err = tx.exec(ctx, "DELETE FROM ctrl_bucket_deliverer WHERE "+isDelivery, id, a.id)
		default:
			err = tx.awaitReplacement(ctx, id, a.id)
		}
		if err != nil {
			return "", err
		}
	}
	return keeper, nil
}

func (w *replayWriter) leaveOut(transfers Transfers) {
	w.bucket = w.replay.Contents.LeaveOut(func(number int) bool { _, moved := transfers[number]; return moved })
	w.done.Elsewhere = len(transfers)
}

// keepRejects is for a bucket that some deliverer keeps as it was. A reject that loaded now would never reach that
// one, and a new reject would reach it a second time once it was mended. So the rejects must stay the same.
func (w *replayWriter) keepRejects(ctx context.Context, tx *transaction, keeper string) error {
	numbers, err := column[int](ctx, tx.sqlRunner, "SELECT message_no FROM ctrl_reject WHERE bucket_id = ?", w.load.ID)
	if err != nil {
		return err
	}
	w.bucket.KeepRejected(numbers)
	for _, r := range w.bucket.Rejects() {
		return refusal(fmt.Sprintf("the feed now rejects a message whose rows %s keeps (%s: %s); mend the feed file", keeper, r.Origin, r.Reason))
	}
	return nil
}

func (w *replayWriter) relog(ctx context.Context, tx *transaction) error {
	s, sum, original := w.feed.store, &w.load.Summary, &w.replay.Original
	sum.Redelivered, w.done.Tally = original.Redelivered, sum.Tally
	endedAt := w.was.EndedAt
	if w.done.WasMissing {
		endedAt = original.EndedAt
	}
	// Its span must go on covering the rows of deliverers that keep it as it was.
	if (w.replay.Deliverer != "" || len(w.done.PassedOver) > 0) && !w.was.Earliest.IsZero() {
		if sum.Earliest.IsZero() || w.was.Earliest.Before(sum.Earliest) {
			sum.Earliest = w.was.Earliest
		}
		sum.Latest = later(sum.Latest, w.was.Latest)
	}
	w.bucket.Limits.Size, w.bucket.Reason, w.bucket.Sample = schema.BucketSize(original.Size), bucketer.Reason(original.ClosedBy), bucketer.Sample(original.SampleRate)
	if err := w.logBucket(ctx, tx, original.OpenedAt, endedAt); err != nil {
		return err
	}
	err := tx.exec(ctx, `UPDATE ctrl_bucket SET status = 'loaded', replayed_at = ?, retracted_at = NULL, delivered_at = NULL, deleted_at = NULL,
		problem = NULL WHERE bucket_id = ?`, later(s.Now(), w.was.ReplayedAt.Add(tick)), w.load.ID)
	if err != nil {
		return err
	}
	if err := tx.withdraw(ctx, w.feed.Name, w.was.Tally); err != nil {
		return err
	}
	return w.addToTotals(ctx, tx)
}

func (w *replayWriter) reassign(ctx context.Context, tx *transaction) error {
	id, now := w.load.ID, w.feed.store.Now()
	if w.done.Retracted {
		return tx.markRetracted(ctx, id, now)
	}
	var err error
	if w.replay.Deliverer == "" {
		err = tx.assignBuckets(ctx, "bucket_id = ?", id)
	} else {
		err = tx.exec(ctx, fmt.Sprintf(`INSERT INTO ctrl_bucket_deliverer (bucket_id, deliverer_id, status, attempts)
			SELECT %d, deliverer_id, 'waiting', 0 FROM ctrl_deliverer d WHERE feed = ? AND name = ?
			AND NOT EXISTS (SELECT 1 FROM ctrl_bucket_deliverer x WHERE x.bucket_id = %[1]d AND x.deliverer_id = d.deliverer_id)`, id), w.feed.Name, w.replay.Deliverer)
	}
	if err != nil || len(w.feed.deliverers) == 0 {
		return err
	}
	return tx.markDelivered(ctx, now, "bucket_id = ?", id)
}
