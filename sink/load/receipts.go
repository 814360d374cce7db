package load

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/receipt"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// StoreReceipts writes the bucket's receipts and the load's mark, and returns the rows for the ledger to learn
// once they are committed: in memory it must never be ahead of the database.
func (w *Writer) StoreReceipts(ctx context.Context, tx *sqldb.Tx) ([]receipt.Row, error) {
	ours := w.Bucket.Receipts()
	var rows []receipt.Row
	progress := map[string]*bucketer.Progress{}
	for _, scope := range slices.DeleteFunc(ours.Scopes(), reject.IsReplay) {
		if pages := ours.Pages(scope); len(pages) > 0 {
			progress[scope] = new(w.progressOf(scope))
			if err := w.storePages(ctx, tx, scope, pages, progress[scope]); err != nil {
				return nil, err
			}
		}
		if numbers := ours.Unstamped(scope); len(numbers) > 0 {
			all := bucketer.Union(slices.Concat(w.unstamped(scope), numbers))
			rows = append(rows, receipt.Row{Scope: scope, Commit: w.Load.CommitNo, Data: bucketer.EncodeUnstamped(all)})
		}
	}
	if ours.HasDigests() {
		rows = append(rows, receipt.Row{Scope: receipt.DigestScope + strconv.FormatInt(w.Load.CommitNo, 10), Commit: w.Load.CommitNo, Data: ours.EncodeDigests()})
	}
	for _, row := range rows {
		err := tx.Upsert(ctx, "UPDATE ctrl_receipt SET commit_no = ?, receipts = ? WHERE feed = ? AND scope = ?",
			"INSERT INTO ctrl_receipt (commit_no, receipts, feed, scope) VALUES (?, ?, ?, ?)", row.Commit, row.Data, w.Feed.Name, row.Scope)
		if err != nil {
			return nil, err
		}
	}

	if mark := w.Load.Mark; mark != nil {
		if progress[mark.Scope] == nil {
			progress[mark.Scope] = new(w.progressOf(mark.Scope))
		}
		if err := w.passMark(ctx, tx, progress[mark.Scope]); err != nil {
			return nil, err
		}
	}
	for _, scope := range slices.Sorted(maps.Keys(progress)) {
		row := receipt.Row{Scope: scope, Commit: w.Load.CommitNo, Progress: progress[scope]}
		if err := receipt.StoreSequence(ctx, tx, w.Feed.Name, row); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// storePages writes a scope's stamped receipts, and brings its progress and its gaps up to date with them.
func (w *Writer) storePages(ctx context.Context, tx *sqldb.Tx, scope string, pages []bucketer.Page, p *bucketer.Progress) error {
	rows, newest := make([]sqldb.Args, len(pages)), pages[0].Newest
	for i, page := range pages {
		rows[i] = sqldb.Args{w.Feed.Name, scope, int64(page.Last), w.Load.CommitNo, int64(page.First), layout.Flag(page.Dense), page.Data}
		p.Highest, newest = max(p.Highest, page.Last), max(newest, page.Newest)
	}
	p.Newest = max(p.Newest, newest)
	if err := tx.Insert(ctx, receipt.PageTable.Name, layout.Names(receipt.PageTable.Columns), slices.Values(rows)); err != nil {
		return err
	}
	switch {
	case newest < p.Born:
		return receipt.FillGaps(ctx, tx, w.Feed.Name, scope, w.Bucket.Receipts().Spans(scope), "born <> ?", p.Born)
	case pages[0].First <= p.Passed:
		return receipt.FillGaps(ctx, tx, w.Feed.Name, scope, w.Bucket.Receipts().Spans(scope), "born = ?", p.Born)
	default:
		return nil
	}
}

// CommittedOf is the receipt check: it returns a test for those of a bucket's messages that are committed.
func (l *Ledger) CommittedOf(ctx context.Context, r sqldb.Runner, b *bucketer.Bucket) (func(bucketer.Receipt) bool, error) {
	// A number alone is no proof, so whatever is not plainly new is looked up.
	var suspects, stored bucketer.Receipts
	l.Mu.RLock()
	for m := range b.Entries() {
		if m.Receipt.Stamp != 0 && l.progress[m.Receipt.Scope].MayHave(m.Receipt) {
			suspects.Add(m.Receipt)
		}
	}
	l.Mu.RUnlock()
	log := receipt.LogOf(l.Feed).On(r)
	for _, scope := range suspects.Scopes() {
		for _, span := range joinNear(suspects.Spans(scope)) {
			if err := log.AddTo(ctx, &stored, scope, span); err != nil {
				return nil, err
			}
		}
	}
	return func(r bucketer.Receipt) bool {
		switch {
		case r.Stamp == 0:
			return l.remembers(r)
		case r.Digest != bucketer.Digest{} && l.remembers(bucketer.Receipt{Digest: r.Digest}):
			return true
		default:
			return stored.Contains(r)
		}
	}, nil
}

// joinNear joins the spans that lie on the same or the next page, so that one query reads them all.
func joinNear(spans bucketer.Spans) (joined []bucketer.Span) {
	for _, span := range spans {
		if n := len(joined); n > 0 && bucketer.PageOf(span.First).First <= bucketer.PageOf(joined[n-1].Last).Last+1 {
			joined[n-1].Last = span.Last
		} else {
			joined = append(joined, span)
		}
	}
	return joined
}
