// Package replay takes a bucket back out of the warehouse, or stages it again from the archive. Its caller reads the
// archive's files.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/archiving"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load"
	"github.com/bucketgate/bucketgate/sink/load/dedupe"
	"github.com/bucketgate/bucketgate/sink/load/receipt"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// DigestReach is how many buckets apart two copies of a message with a digest can lie in an archive.
// A queue resends only what is unacknowledged, which is a few buckets for each gateway.
const DigestReach = 64

// ErrRetracted says that a replay has left a retracted bucket as it is.
var ErrRetracted = errors.New("it is retracted")

// Request is an archived bucket, read through the current feed.
type Request struct {
	archiving.Original
	// Contents has every message of the archive's file, in order.
	Contents *bucketer.Bucket
	// Deliverer names the only one that is to get the bucket, or is empty.
	Deliverer string
	// Revive brings the bucket back if it is retracted.
	Revive bool
	// Yielded is what a replay in another warehouse has found, if this one has not read the bucket since.
	Yielded dedupe.Yielded

	// The rest counts only where the warehouse lacks the bucket.

	// Transfers are its rejects that later buckets of the archive have taken.
	Transfers reject.Transfers
	// Retracted brings back only its place in the ledger, short of Revive.
	Retracted bool
}

// Result is what a replay did with a bucket.
type Result struct {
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

// Replayer stages a feed's archived buckets again. It is not safe for concurrent use.
type Replayer struct {
	Feed *control.Feed
	// Resent returns the digests of the first DigestReach buckets that this warehouse loaded itself. They may be
	// copies of an earlier warehouse's last messages, and the ledger keeps no digest for long.
	Resent func(context.Context) (*bucketer.Receipts, error)
	Keys   dedupe.Recaller

	ledger      *load.Ledger
	resent      *bucketer.Receipts // as of the ledger's opening; nil until it is needed
	unconfirmed []int64            // the latest commits that stored digests
}

// Replay stages a bucket anew under its own id, in one transaction. Each deliverer keeps the old rows until it takes
// the new ones. So a replay can be repeated, or cut short, without doubling or losing a row.
func (r *Replayer) Replay(ctx context.Context, replay Request) (Result, error) {
	for {
		done, err := r.attempt(ctx, replay)
		if err == nil {
			return done, nil
		}
		switch _, refused := errors.AsType[*sqldb.RefusalError](err); {
		case errors.Is(err, errNoPartition):
			err = reopen(ctx, r.Feed, replay.Bucket)
		case errors.Is(err, load.ErrFenced):
			r.ledger, err = nil, nil
		case !refused && !errors.Is(err, ErrRetracted):
			r.ledger = nil // it may be behind a commit of its own
		}
		if err != nil {
			return Result{}, fmt.Errorf("replay bucket %d: %w", replay.ID, err)
		}
	}
}

func (r *Replayer) attempt(ctx context.Context, replay Request) (_ Result, err error) {
	if r.ledger == nil {
		if r.ledger, err = load.OpenLedger(ctx, r.Feed); err != nil {
			return Result{}, err
		}
		r.ledger.FilesSeen, r.resent = math.MaxInt64, nil // it reads no file, and so can clash with no reader
	}
	if r.resent == nil && replay.Contents.Receipts().HasDigests() {
		if r.resent, err = r.Resent(ctx); err != nil {
			return Result{}, err
		}
	}
	window, err := r.Keys.Prepare(ctx, r.ledger.KeyStore, dedupe.Rereading{
		Original: replay.Original, Contents: replay.Contents, Revive: replay.Revive, Yielded: replay.Yielded,
	})
	if err != nil {
		return Result{}, err
	}
	var w *replayWriter
	err = r.Feed.Store.Transact(ctx, sqldb.ForLedgerLock, func(tx *sqldb.Tx) error {
		w = &replayWriter{Writer: load.Writer{Ledger: r.ledger, Load: &load.Pending{ID: replay.ID}}, replay: replay, resent: r.resent}
		w.dedupe.window = window
		return w.rewrite(ctx, tx)
	})
	if err != nil {
		return Result{}, err
	}
	for _, row := range w.stored {
		if err := r.ledger.Learn(row); err != nil {
			return Result{}, err
		}
	}
	r.ledger.Advance(w.Load.CommitNo)
	if w.done.WasMissing && w.Bucket.Receipts().HasDigests() {
		err = r.confirmBehind(ctx, w.Load.CommitNo)
	}
	return w.done, err
}

// confirmBehind lets reinstated digests be pruned, but for the latest, whose messages the queue may hold still.
func (r *Replayer) confirmBehind(ctx context.Context, commit int64) error {
	if r.unconfirmed = append(r.unconfirmed, commit); len(r.unconfirmed) <= DigestReach {
		return nil
	}
	oldest := r.unconfirmed[0]
	r.unconfirmed = r.unconfirmed[1:]
	if err := r.ledger.ConfirmDigests(ctx, oldest); err != nil {
		return err
	}
	// Only its own: those of a gateway beside it may be copies of messages that are still to be reinstated.
	r.ledger.Mu.Lock()
	defer r.ledger.Mu.Unlock()
	r.ledger.Forget(oldest)
	return nil
}

// replayWriter is one transaction of a replay. Unlike a load it holds the ledger's lock throughout, since what it
// stages depends on what the warehouse has.
type replayWriter struct {
	load.Writer
	replay Request
	resent *bucketer.Receipts
	dedupe replayKeys

	was    bucketlog.Bucket // its row of the log
	stored []receipt.Row
	done   Result
	begun  []sending
}

func (w *replayWriter) rewrite(ctx context.Context, tx *sqldb.Tx) (err error) {
	if err := w.Feed.LockBucket(ctx, tx, w.Load.ID); err != nil {
		return err
	}
	latest, err := w.CatchUp(ctx, tx.Runner, nil)
	if err != nil {
		return err
	}
	w.Load.CommitNo = latest + 1
	if w.was, err = findPlace(ctx, w.Feed, tx, w.replay.Bucket); !w.was.RetractedAt.IsZero() && !w.replay.Revive {
		return ErrRetracted
	} else if err != nil {
		return err
	}
	w.done = Result{Bucket: w.Load.ID, WasMissing: w.was.EndedAt.IsZero(), PassedOver: []Undoing{}}
	if err := w.readHistory(ctx, tx); err != nil {
		return err
	}
	prepare := w.supersede
	if w.done.WasMissing {
		prepare, w.done.Retracted = w.reinstate, w.replay.Retracted && !w.replay.Revive
	}
	for _, step := range []func(context.Context, *sqldb.Tx) error{prepare, w.claimKeys, w.rewriteStaging, w.relog, w.checkSendings, w.reassign} {
		if err := step(ctx, tx); err != nil {
			return err
		}
	}
	return nil
}

// supersede opens the deliveries of a bucket that the warehouse has, and settles which messages take its place.
func (w *replayWriter) supersede(ctx context.Context, tx *sqldb.Tx) error {
	if w.replay.Deliverer != "" && !w.was.RetractedAt.IsZero() {
		return sqldb.Refusal("it is retracted; first replay it to every deliverer")
	}
	keeper, err := w.reopenDeliveries(ctx, tx)
	if err != nil {
		return err
	}
	transfers, err := reject.ReadTransfers(ctx, tx.Runner, w.Load.ID)
	if err != nil {
		return err
	}
	w.leaveOut(transfers)
	if err := dedupe.ReleaseKeys(ctx, w.Feed, tx, w.was); err != nil {
		return err
	}
	if keeper != "" {
		return w.keepRejects(ctx, tx, keeper)
	}
	return tx.Exec(ctx, "DELETE FROM ctrl_reject WHERE bucket_id = ?", w.Load.ID)
}

// reopenDeliveries names one of the feed's deliverers that keeps the bucket as it was, if any does.
func (w *replayWriter) reopenDeliveries(ctx context.Context, tx *sqldb.Tx) (keeper string, err error) {
	id, only := w.Load.ID, w.replay.Deliverer
	assignments, err := assignments(ctx, w.Feed, tx.Runner, id)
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
			err = sqldb.Refusal(fmt.Sprintf("%s would have its rows twice: %s", only, why))
		case why != "":
			w.done.PassedOver = append(w.done.PassedOver, Undoing{Deliverer: a.name, Rows: a.held, Kept: true, Stays: why})
			err = bucketlog.CancelReplacements(ctx, tx, bucketlog.IsDelivery, id, a.id)
		case a.deliverer == nil:
			err = tx.Exec(ctx, "DELETE FROM ctrl_bucket_deliverer WHERE "+bucketlog.IsDelivery, id, a.id)
		default:
			err = bucketlog.AwaitReplacement(ctx, tx, id, a.id)
		}
		if err != nil {
			return "", err
		}
	}
	return keeper, nil
}

func (w *replayWriter) leaveOut(transfers reject.Transfers) {
	w.Bucket = w.replay.Contents.LeaveOut(func(number int) bool { _, moved := transfers[number]; return moved })
	w.done.Elsewhere = len(transfers)
}

// keepRejects is for a bucket that some deliverer keeps as it was. A reject that loaded now would never reach that
// one, and a new reject would reach it a second time once it was mended. So the rejects must stay the same.
func (w *replayWriter) keepRejects(ctx context.Context, tx *sqldb.Tx, keeper string) error {
	numbers, err := sqldb.Column[int](ctx, tx.Runner, "SELECT message_no FROM ctrl_reject WHERE bucket_id = ?", w.Load.ID)
	if err != nil {
		return err
	}
	w.Bucket.KeepRejected(numbers)
	for _, r := range w.Bucket.Rejects() {
		return sqldb.Refusal(fmt.Sprintf("the feed now rejects a message whose rows %s keeps (%s: %s); mend the feed file", keeper, r.Origin, r.Reason))
	}
	return nil
}

func (w *replayWriter) relog(ctx context.Context, tx *sqldb.Tx) error {
	s, sum, original := w.Feed.Store, &w.Load.Summary, &w.replay.Original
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
		sum.Latest = sqldb.Later(sum.Latest, w.was.Latest)
	}
	w.Bucket.Limits.Size, w.Bucket.Reason, w.Bucket.Sample = schema.BucketSize(original.Size), bucketer.Reason(original.ClosedBy), bucketer.Sample(original.SampleRate)
	if err := w.LogBucket(ctx, tx, original.OpenedAt, endedAt); err != nil {
		return err
	}
	err := tx.Exec(ctx, `UPDATE ctrl_bucket SET status = 'loaded', replayed_at = ?, retracted_at = NULL, delivered_at = NULL, deleted_at = NULL,
		problem = NULL WHERE bucket_id = ?`, sqldb.Later(s.Now(), w.was.ReplayedAt.Add(sqldb.Tick)), w.Load.ID)
	if err != nil {
		return err
	}
	if err := bucketlog.Withdraw(ctx, tx, w.Feed.Name, w.was.Tally); err != nil {
		return err
	}
	return w.AddToTotals(ctx, tx)
}

func (w *replayWriter) reassign(ctx context.Context, tx *sqldb.Tx) error {
	id, now := w.Load.ID, w.Feed.Store.Now()
	if w.done.Retracted {
		return bucketlog.MarkRetracted(ctx, tx, id, now)
	}
	var err error
	if w.replay.Deliverer == "" {
		err = bucketlog.Assign(ctx, tx, "bucket_id = ?", id)
	} else {
		err = tx.Exec(ctx, fmt.Sprintf(`INSERT INTO ctrl_bucket_deliverer (bucket_id, deliverer_id, status, attempts)
			SELECT %d, deliverer_id, 'waiting', 0 FROM ctrl_deliverer d WHERE feed = ? AND name = ?
			AND NOT EXISTS (SELECT 1 FROM ctrl_bucket_deliverer x WHERE x.bucket_id = %[1]d AND x.deliverer_id = d.deliverer_id)`, id), w.Feed.Name, w.replay.Deliverer)
	}
	if err != nil || len(w.Feed.Deliverers) == 0 {
		return err
	}
	return bucketlog.MarkDelivered(ctx, tx, now, "bucket_id = ?", id)
}
