package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
)

// Both roll a load back, to be written again.
var (
	errOverlap = errors.New("another gateway has committed some of the bucket's messages or keys")
	errSwept   = errors.New("a cleaner has taken the bucket's id back")
)

// Load is one bucket on its way into the database.
type Load struct {
	Bucket *bucketer.Bucket
	Mark   *bucketer.Mark   // read from the queue before Commit; nil if there is none
	Files  []bucketer.File  // those whose reading has moved on with this bucket
	Unread map[string]int64 // how often each field that no column reads has come
	// RejectBrake is the surplus of rejects at which the commit pauses the feed; zero for none.
	RejectBrake int64
	Archive     Archiver // nil without an archive

	ID      int64 // zero while the bucket needs no row in the log: it holds nothing but redeliveries
	Summary bucketer.Summary
	Took    time.Duration // to write, less the wait for its turn
	Gaps    []Gap         // that its mark has shown

	ledger *Ledger // that it was begun on
	since  int64   // the last commit known before the first message was received
	commit int64
}

// Begin starts a load. It is called before the bucket's first message is received.
func (l *Ledger) Begin(b *bucketer.Bucket) *Load {
	return &Load{Bucket: b, ledger: l, since: l.lastSeen()}
}

// Commit stores a bucket's rows, rejects, receipts and control row in one transaction, less the messages that
// another gateway has committed meanwhile. It writes at once, but commits only after turn is closed.
// When it returns nil, the ledger holds every message of the bucket.
func (l *Ledger) Commit(ctx context.Context, load *Load, turn <-chan struct{}) error {
	// A ledger opened since has not read the digests that were confirmed meanwhile.
	if load.ledger != l {
		return errors.New("the bucket was begun on another ledger, so this gateway gives its messages back")
	}
	if l.feed.store.dialect.Traits().SingleWriter || load.ID == 0 {
		select {
		case <-turn:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if load.Bucket.Empty() && load.Mark == nil && len(load.Files) == 0 {
		return nil
	}
	w := &loadWriter{Ledger: l, load: load, bucket: load.Bucket, turn: turn}
	for {
		err := w.attempt(ctx)
		if errors.Is(err, errSwept) {
			err = l.Reserve(ctx, load)
		} else if errors.Is(err, errOverlap) {
			err = nil
		} else if err == nil {
			return nil
		}
		if err != nil {
			return fmt.Errorf("load bucket %d: %w", load.ID, err)
		}
	}
}

type loadWriter struct {
	*Ledger
	load   *Load
	bucket *bucketer.Bucket // what is left to store of load.Bucket
	turn   <-chan struct{}
	keys   dedupeKeys
}

func (w *loadWriter) attempt(ctx context.Context) (err error) {
	if _, err := w.dropCommitted(ctx, w.feed.store.read); err != nil {
		return err
	}
	if w.keys, err = w.feed.markRepeated(ctx, w.load.ID, w.bucket); err != nil {
		return err
	}
	w.load.Summary = w.bucket.Summary()
	if err := w.prepareArchive(ctx); err != nil {
		return err
	}
	var stored []receiptRow
	err = w.feed.store.transact(ctx, patient.loading(w.turn), func(tx *transaction) (err error) {
		stored, err = w.write(ctx, tx)
		return err
	})
	if err != nil {
		return err
	}
	if w.load.Summary.Messages == 0 {
		w.load.ID = 0
	}
	for _, row := range stored {
		if err := w.learn(row); err != nil {
			return err
		}
	}
	w.advance(w.load.commit)
	return w.confirmArchive()
}

// write does the slow work first, beside other loads, and takes the ledger's lock only for the rest.
func (w *loadWriter) write(ctx context.Context, tx *transaction) ([]receiptRow, error) {
	started := time.Now()
	staged := w.load.Summary.Messages > 0
	if staged {
		if err := w.writeStaging(ctx, tx); err != nil {
			return nil, err
		}
	}
	w.load.Took = time.Since(started)
	if err := w.awaitTurn(ctx, tx); err != nil {
		return nil, err
	}
	if err := tx.lockLedger(ctx, w.feed.Name); err != nil {
		return nil, err
	}
	locked := time.Now()
	latest, err := w.catchUp(ctx, tx.sqlRunner, nil)
	if err != nil {
		return nil, err
	}
	if dropped, err := w.dropCommitted(ctx, tx.sqlRunner); err != nil || dropped {
		return nil, cmp.Or(err, errOverlap)
	}
	w.load.commit = latest + 1
	if err := w.feed.storeKeys(ctx, tx, w.keys); err != nil {
		return nil, err
	}
	stored, err := w.storeReceipts(ctx, tx)
	if err != nil {
		return nil, err
	}
	for _, store := range []func(context.Context, *transaction) error{w.checkArchive, w.storeFiles, w.takeRejects, w.storeUnread, w.addToTotals, w.brakeOnRejects, w.noteSampling} {
		if err := store(ctx, tx); err != nil {
			return nil, err
		}
	}
	if !staged {
		return stored, tx.abandon(ctx, w.load.ID)
	}
	if err := tx.execAll(ctx, tx.dialect.Attach(w.feed.staging.Name, w.load.ID)); err != nil {
		return nil, err
	}
	w.load.Took += time.Since(locked)
	if err := w.logBucket(ctx, tx, w.feed.store.onClock(w.bucket.OpenedAt), w.feed.store.Now()); err != nil {
		return nil, err
	}
	return stored, tx.assignBuckets(ctx, "bucket_id = ?", w.load.ID)
}

// awaitTurn shows signs of life meanwhile, or the database would take a load behind a slow one for a frozen gateway.
func (w *loadWriter) awaitTurn(ctx context.Context, tx *transaction) error {
	for {
		select {
		case <-w.turn:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(statementTimeout / 4):
			if err := tx.one(ctx, tx.dialect.Now(), nil, new(time.Time)); err != nil {
				return err
			}
		}
	}
}

// dropCommitted takes the messages that are committed out of the bucket, and reports whether there were any.
func (w *loadWriter) dropCommitted(ctx context.Context, r sqlRunner) (bool, error) {
	committed, err := w.committedOf(ctx, r, w.bucket)
	if err != nil || !w.bucket.Overlaps(committed) {
		return false, err
	}
	w.bucket = w.bucket.Without(committed)
	return true, nil
}

func (w *loadWriter) logBucket(ctx context.Context, tx *transaction, openedAt, endedAt time.Time) error {
	sum, b := &w.load.Summary, w.bucket
	return tx.exec(ctx, "UPDATE ctrl_bucket SET "+strings.ReplaceAll(tallyColumns, ",", " = ?,")+` = ?,
		feed_version = ?, line_count = ?, byte_count = ?, bucket_size = ?, closed_by = ?, sample_rate = ?,
		earliest_record = ?, latest_record = ?, opened_at = ?, ended_at = ?, rows_per_sec = ? WHERE bucket_id = ?`,
		append(tallyFields(&sum.Tally), w.feed.Version, sum.Lines, sum.Bytes, int64(b.Limits.Size), string(b.Reason), float64(b.Sample),
			sum.Earliest, sum.Latest, openedAt, endedAt, rate(sum.Rows, w.load.Took), w.load.ID)...)
}
