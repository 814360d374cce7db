package sink

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// receiptTable has the receipts that a ledger keeps in memory: digests, and numbers without a stamp.
var receiptTable = dialect.Table{Name: "ctrl_receipt", PrimaryKey: []string{"feed", "scope"}, Columns: slices.Concat(
	required(nameType, "feed"), required(scopeType, "scope"), required(numberType, "commit_no"),
	required(receiptsType, "receipts"), optional(timestampType, "confirmed_at"),
)}

// storeReceipts writes the bucket's receipts and the load's mark, and returns the rows for the ledger to learn
// once they are committed: in memory it must never be ahead of the database.
func (w *loadWriter) storeReceipts(ctx context.Context, tx *transaction) ([]receiptRow, error) {
	ours := w.bucket.Receipts()
	var rows []receiptRow
	progress := map[string]*bucketer.Progress{}
	for _, scope := range slices.DeleteFunc(ours.Scopes(), isReplay) {
		if pages := ours.Pages(scope); len(pages) > 0 {
			progress[scope] = new(w.progressOf(scope))
			if err := w.storePages(ctx, tx, scope, pages, progress[scope]); err != nil {
				return nil, err
			}
		}
		if numbers := ours.Unstamped(scope); len(numbers) > 0 {
			all := bucketer.Union(slices.Concat(w.unstamped(scope), numbers))
			rows = append(rows, receiptRow{scope: scope, commit: w.load.commit, data: bucketer.EncodeUnstamped(all)})
		}
	}
	if ours.HasDigests() {
		rows = append(rows, receiptRow{scope: digestScope + strconv.FormatInt(w.load.commit, 10), commit: w.load.commit, data: ours.EncodeDigests()})
	}
	for _, row := range rows {
		err := tx.upsert(ctx, "UPDATE ctrl_receipt SET commit_no = ?, receipts = ? WHERE feed = ? AND scope = ?",
			"INSERT INTO ctrl_receipt (commit_no, receipts, feed, scope) VALUES (?, ?, ?, ?)", row.commit, row.data, w.feed.Name, row.scope)
		if err != nil {
			return nil, err
		}
	}

	if mark := w.load.Mark; mark != nil {
		if progress[mark.Scope] == nil {
			progress[mark.Scope] = new(w.progressOf(mark.Scope))
		}
		if err := w.passMark(ctx, tx, progress[mark.Scope]); err != nil {
			return nil, err
		}
	}
	for _, scope := range slices.Sorted(maps.Keys(progress)) {
		row := receiptRow{scope: scope, commit: w.load.commit, progress: progress[scope]}
		if err := tx.storeSequence(ctx, w.feed.Name, row); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// storePages writes a scope's stamped receipts, and brings its progress and its gaps up to date with them.
func (w *loadWriter) storePages(ctx context.Context, tx *transaction, scope string, pages []bucketer.Page, p *bucketer.Progress) error {
	rows, newest := make([]args, len(pages)), pages[0].Newest
	for i, page := range pages {
		rows[i] = args{w.feed.Name, scope, int64(page.Last), w.load.commit, int64(page.First), flag(page.Dense), page.Data}
		p.Highest, newest = max(p.Highest, page.Last), max(newest, page.Newest)
	}
	p.Newest = max(p.Newest, newest)
	if err := tx.insert(ctx, pageTable.Name, namesOf(pageTable.Columns), slices.Values(rows)); err != nil {
		return err
	}
	switch {
	case newest < p.Born:
		return tx.fillGaps(ctx, w.feed.Name, scope, w.bucket.Receipts().Spans(scope), "born <> ?", p.Born)
	case pages[0].First <= p.Passed:
		return tx.fillGaps(ctx, w.feed.Name, scope, w.bucket.Receipts().Spans(scope), "born = ?", p.Born)
	default:
		return nil
	}
}

// committedOf is the receipt check: it returns a test for those of a bucket's messages that are committed.
func (l *Ledger) committedOf(ctx context.Context, r sqlRunner, b *bucketer.Bucket) (func(bucketer.Receipt) bool, error) {
	// A number alone is no proof, so whatever is not plainly new is looked up.
	var suspects, stored bucketer.Receipts
	l.mu.RLock()
	for m := range b.Entries() {
		if m.Receipt.Stamp != 0 && l.progress[m.Receipt.Scope].MayHave(m.Receipt) {
			suspects.Add(m.Receipt)
		}
	}
	l.mu.RUnlock()
	log := l.feed.ReceiptLog().on(r)
	for _, scope := range suspects.Scopes() {
		for _, span := range joinNear(suspects.Spans(scope)) {
			if err := log.addTo(ctx, &stored, scope, span); err != nil {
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
