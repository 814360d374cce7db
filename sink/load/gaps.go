package load

import (
	"context"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/receipt"
)

// passMark moves a sequence's progress to the load's mark, and records the gaps that this shows.
func (w *Writer) passMark(ctx context.Context, tx *sqldb.Tx, p *bucketer.Progress) error {
	mark, log := *w.Load.Mark, receipt.LogOf(w.Feed).On(tx.Runner)
	if w.Load.Gaps = nil; p.Outdates(mark, w.Load.since) {
		return nil
	}
	reborn := p.Reborn(mark)
	gaps, err := log.Pass(ctx, p, mark, w.Load.CommitNo)
	if err == nil && reborn {
		err = receipt.EndRanges(ctx, tx, log, mark)
	}
	if err != nil {
		return err
	}
	w.Load.Gaps = gaps
	if n := len(gaps) - 1; n >= 0 && gaps[n].Possible {
		if widened, err := receipt.WidenPossibleGap(ctx, tx, w.Feed.Name, gaps[n]); err != nil {
			return err
		} else if widened {
			w.Load.Gaps = gaps[:n]
		}
	}
	return receipt.AddGaps(ctx, tx, w.Feed.Name, w.Load.Gaps)
}

// RecordGaps passes a mark outside a gateway, if it shows any gap. The mark is read after the ledger, as a loader reads its own.
func RecordGaps(ctx context.Context, f *control.Feed, read func() (mark bucketer.Mark, found bool, err error)) error {
	ledger, err := OpenLedger(ctx, f)
	if err != nil {
		return err
	}
	load := ledger.Begin(bucketer.New(f.Feed, schema.Limits{}))
	mark, found, err := read()
	if err != nil || !found {
		return err
	}
	if gaps, err := receipt.LogOf(f).UnrecordedGaps(ctx, mark); err != nil || len(gaps) == 0 {
		return err
	}
	load.Mark = &mark
	turn := make(chan struct{})
	close(turn)
	return ledger.Commit(ctx, load, turn)
}
