package replay

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// reinstate enters in the ledger a bucket that the warehouse lacks, less the messages that it has in others.
// As for any load, receipts decide: so even a bucket that never committed doubles nothing.
func (w *replayWriter) reinstate(ctx context.Context, tx *sqldb.Tx) (err error) {
	if w.replay.Deliverer != "" { // its receipts would keep the messages from the others, and it would no longer be missing
		return sqldb.Refusal("the warehouse lacks it; first replay it to every deliverer")
	}
	committed, err := w.CommittedOf(ctx, tx.Runner, w.replay.Contents)
	if err != nil {
		return err
	}
	transfers := reject.Transfers{}
	maps.Copy(transfers, w.replay.Transfers)
	mended := map[int64][]bucketer.Entry{}
	for m := range w.replay.Contents.Entries() {
		if bucket, _, ok := reject.Of(m.Receipt); ok {
			mended[bucket] = append(mended[bucket], m)
		} else if _, moved := transfers[m.Number]; !moved && (committed(m.Receipt) || w.resent != nil && w.resent.Contains(m.Receipt)) {
			transfers[m.Number] = 0
		}
	}
	for _, bucket := range slices.Sorted(maps.Keys(mended)) {
		if err := w.retakeRejects(ctx, tx, bucket, mended[bucket], transfers); err != nil {
			return err
		}
	}
	w.leaveOut(transfers)
	for to, spans := range transfers.Spans() {
		if err := reject.StoreTransfers(ctx, tx, w.Load.ID, spans, to); err != nil {
			return err
		}
	}
	if w.stored, err = w.StoreReceipts(ctx, tx); err != nil {
		return err
	}
	return w.reinstateFiles(ctx, tx)
}

// retakeRejects is for the messages that this bucket once took from another's rejects. It adds to transfers those that
// have found another place since.
func (w *replayWriter) retakeRejects(ctx context.Context, tx *sqldb.Tx, from int64, messages []bucketer.Entry, transfers reject.Transfers) error {
	forgotten, err := w.Feed.PrunedTo(ctx, tx.Runner)
	if err != nil {
		return err
	}
	if _, err := bucketlog.Get(ctx, tx.Runner, from); errors.Is(err, bucketlog.ErrNotLogged) && from > forgotten {
		return nil // it leaves them out if it is ever reinstated
	} else if err != nil && !errors.Is(err, bucketlog.ErrNotLogged) {
		return err
	}
	given, err := reject.ReadTransfers(ctx, tx.Runner, from)
	if err != nil {
		return err
	}
	for _, m := range messages {
		if given[int(m.Receipt.Seq)] == w.Load.ID {
			continue
		}
		err := w.TakeRejectsOf(ctx, tx, from, []bucketer.Span{{First: m.Receipt.Seq, Last: m.Receipt.Seq}})
		if errors.Is(err, reject.ErrOtherReplay) {
			if _, moved := transfers[m.Number]; !moved {
				transfers[m.Number] = 0
			}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// reinstateFiles never sets a file's reading back.
func (w *replayWriter) reinstateFiles(ctx context.Context, tx *sqldb.Tx) error {
	for _, file := range w.replay.Files {
		known, err := load.ReadFiles(ctx, tx.Runner, "feed = ? AND scope = ?", w.Feed.Name, file.Scope)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(known, func(k bucketer.File) bool { return k.Path == file.Path && k.Records > file.Records }) {
			w.Load.Files = append(w.Load.Files, file)
		}
	}
	return w.StoreFiles(ctx, tx)
}
