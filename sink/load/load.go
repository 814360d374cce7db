// Package load writes a bucket to staging exactly once: its rows, rejects, receipts and row in the log commit together.
// It touches no deliverer's table.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/dedupe"
	"github.com/bucketgate/bucketgate/sink/load/receipt"
)

// errSwept rolls a load back, to be written again under another id.
var (
	errSwept = errors.New("a cleaner has taken the bucket's id back")
)

// Pending is one bucket on its way into the database.
type Pending struct {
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
	Gaps    []receipt.Gap // that its mark has shown

	ledger   *Ledger // that it was begun on
	since    int64   // the last commit known before the first message was received
	CommitNo int64
}

// Begin starts a load. It is called before the bucket's first message is received.
func (l *Ledger) Begin(b *bucketer.Bucket) *Pending {
	return &Pending{Bucket: b, ledger: l, since: l.lastSeen()}
}

// Commit stores a bucket's rows, rejects, receipts and control row in one transaction, less the messages that
// another gateway has committed meanwhile. It writes at once, but commits only after turn is closed.
// When it returns nil, the ledger holds every message of the bucket.
func (l *Ledger) Commit(ctx context.Context, load *Pending, turn <-chan struct{}) error {
	// A ledger opened since has not read the digests that were confirmed meanwhile.
	if load.ledger != l {
		return errors.New("the bucket was begun on another ledger, so this gateway gives its messages back")
	}
	if l.Feed.Store.Dialect.Traits().SingleWriter || load.ID == 0 {
		select {
		case <-turn:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if load.Bucket.Empty() && load.Mark == nil && len(load.Files) == 0 {
		return nil
	}
	w := &Writer{Ledger: l, Load: load, Bucket: load.Bucket, turn: turn}
	for {
		err := w.attempt(ctx)
		if errors.Is(err, errSwept) {
			err = l.Reserve(ctx, load)
		} else if errors.Is(err, dedupe.ErrOverlap) {
			err = nil
		} else if err == nil {
			return nil
		}
		if err != nil {
			return fmt.Errorf("load bucket %d: %w", load.ID, err)
		}
	}
}

type Writer struct {
	*Ledger
	Load   *Pending
	Bucket *bucketer.Bucket // what is left to store of load.Bucket
	turn   <-chan struct{}
	Keys   dedupe.Judgement
}

func (w *Writer) attempt(ctx context.Context) (err error) {
	if _, err := w.dropCommitted(ctx, w.Feed.Store.Read); err != nil {
		return err
	}
	if w.Keys, err = w.KeyStore.MarkRepeated(ctx, w.Load.ID, w.Bucket); err != nil {
		return err
	}
	w.Load.Summary = w.Bucket.Summary()
	if err := w.prepareArchive(ctx); err != nil {
		return err
	}
	var stored []receipt.Row
	err = w.Feed.Store.Transact(ctx, sqldb.ForLoad(w.turn), func(tx *sqldb.Tx) (err error) {
		stored, err = w.write(ctx, tx)
		return err
	})
	if err != nil {
		return err
	}
	if w.Load.Summary.Messages == 0 {
		w.Load.ID = 0
	}
	for _, row := range stored {
		if err := w.Learn(row); err != nil {
			return err
		}
	}
	w.Advance(w.Load.CommitNo)
	return w.confirmArchive()
}

// write does the slow work first, beside other loads, and takes the ledger's lock only for the rest.
func (w *Writer) write(ctx context.Context, tx *sqldb.Tx) ([]receipt.Row, error) {
	started := time.Now()
	staged := w.Load.Summary.Messages > 0
	if staged {
		if err := w.WriteStaging(ctx, tx); err != nil {
			return nil, err
		}
	}
	w.Load.Took = time.Since(started)
	if err := w.awaitTurn(ctx, tx); err != nil {
		return nil, err
	}
	if err := control.LockLedger(ctx, tx, w.Feed.Name); err != nil {
		return nil, err
	}
	locked := time.Now()
	latest, err := w.CatchUp(ctx, tx.Runner, nil)
	if err != nil {
		return nil, err
	}
	if dropped, err := w.dropCommitted(ctx, tx.Runner); err != nil || dropped {
		return nil, cmp.Or(err, dedupe.ErrOverlap)
	}
	w.Load.CommitNo = latest + 1
	if err := w.KeyStore.StoreKeys(ctx, tx, w.Keys); err != nil {
		return nil, err
	}
	stored, err := w.StoreReceipts(ctx, tx)
	if err != nil {
		return nil, err
	}
	for _, store := range []func(context.Context, *sqldb.Tx) error{w.checkArchive, w.StoreFiles, w.takeRejects, w.storeUnread, w.AddToTotals, w.brakeOnRejects, w.noteSampling} {
		if err := store(ctx, tx); err != nil {
			return nil, err
		}
	}
	if !staged {
		return stored, bucketlog.Abandon(ctx, tx, w.Load.ID)
	}
	if err := tx.ExecAll(ctx, tx.Dialect.Staging.Attach(w.Feed.Staging.Name, w.Load.ID)); err != nil {
		return nil, err
	}
	w.Load.Took += time.Since(locked)
	if err := w.LogBucket(ctx, tx, w.Feed.Store.OnClock(w.Bucket.OpenedAt), w.Feed.Store.Now()); err != nil {
		return nil, err
	}
	return stored, bucketlog.Assign(ctx, tx, "bucket_id = ?", w.Load.ID)
}

// awaitTurn shows signs of life meanwhile, or the database would take a load behind a slow one for a frozen gateway.
func (w *Writer) awaitTurn(ctx context.Context, tx *sqldb.Tx) error {
	for {
		select {
		case <-w.turn:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(sqldb.StatementTimeout / 4):
			if err := tx.One(ctx, tx.Dialect.Now(), nil, new(time.Time)); err != nil {
				return err
			}
		}
	}
}

// dropCommitted takes the messages that are committed out of the bucket, and reports whether there were any.
func (w *Writer) dropCommitted(ctx context.Context, r sqldb.Runner) (bool, error) {
	committed, err := w.CommittedOf(ctx, r, w.Bucket)
	if err != nil || !w.Bucket.Overlaps(committed) {
		return false, err
	}
	w.Bucket = w.Bucket.Without(committed)
	return true, nil
}

func (w *Writer) LogBucket(ctx context.Context, tx *sqldb.Tx, openedAt, endedAt time.Time) error {
	sum, b := &w.Load.Summary, w.Bucket
	return tx.Exec(ctx, "UPDATE ctrl_bucket SET "+strings.ReplaceAll(bucketlog.TallyColumns, ",", " = ?,")+` = ?,
		feed_version = ?, line_count = ?, byte_count = ?, bucket_size = ?, closed_by = ?, sample_rate = ?,
		earliest_record = ?, latest_record = ?, opened_at = ?, ended_at = ?, rows_per_sec = ? WHERE bucket_id = ?`,
		append(bucketlog.TallyFields(&sum.Tally), w.Feed.Version, sum.Lines, sum.Bytes, int64(b.Limits.Size), string(b.Reason), float64(b.Sample),
			sum.Earliest, sum.Latest, openedAt, endedAt, bucketlog.Rate(sum.Rows, w.Load.Took), w.Load.ID)...)
}

// Tables are the control tables that this package keeps.
var Tables = []dialect.Table{SpanTable, fileTable, unreadTable}
