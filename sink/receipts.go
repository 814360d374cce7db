package sink

import (
	"context"
	"slices"
	"strconv"

	"github.com/bucketgate/bucketgate/bucketer"
)

// storeReceipts writes the bucket's receipts and the load's mark, and returns the rows for the ledger to learn
// once they are committed.
func (w *loadWriter) storeReceipts(ctx context.Context, tx *transaction) ([]receiptRow, error) {
	rows, born := w.receiptRows()
	for _, row := range rows {
		changed, err := tx.change(ctx, "UPDATE ctrl_receipt SET commit_no = ?, receipts = ? WHERE feed = ? AND scope = ?",
			row.commit, row.data, w.feed.Name, row.scope)
		if err == nil && changed == 0 {
			err = tx.exec(ctx, "INSERT INTO ctrl_receipt (feed, scope, commit_no, receipts) VALUES (?, ?, ?, ?)", w.feed.Name, row.scope, row.commit, row.data)
		}
		if err != nil {
			return nil, err
		}
	}
	now := w.feed.store.Now()
	return rows, tx.insert(ctx, "ctrl_gap", []string{"feed", "scope", "born", "first_seq", "last_seq", "found_at"}, func(yield func([]any) bool) {
		for _, gap := range w.load.Gaps {
			if !yield(args{w.feed.Name, w.load.Mark.Scope, born, int64(gap.First), int64(gap.Last), now}) {
				return
			}
		}
	})
}

// receiptRows works on a copy, since the ledger in memory must never be ahead of the database.
func (w *loadWriter) receiptRows() (rows []receiptRow, born int64) {
	ours, mark := w.bucket.Receipts(), w.load.Mark
	scopes := slices.DeleteFunc(ours.Scopes(), isReplay)
	if mark != nil && !slices.Contains(scopes, mark.Scope) {
		scopes = append(scopes, mark.Scope)
	}
	var next bucketer.Receipts
	w.mu.RLock()
	for _, scope := range scopes {
		next.AddScope(scope, &w.committed)
		next.AddScope(scope, ours)
	}
	marked := w.committed.Marked()
	w.mu.RUnlock()

	if mark != nil && marked {
		w.load.Gaps = next.Pass(*mark)
		born = next.Born(mark.Scope)
	} else if mark != nil {
		next.StartAt(*mark)
	}
	for _, scope := range scopes {
		rows = append(rows, receiptRow{scope, w.load.commit, next.EncodeScope(scope)})
	}
	if ours.HasDigests() {
		rows = append(rows, receiptRow{digestScope + strconv.FormatInt(w.load.commit, 10), w.load.commit, ours.EncodeDigests()})
	}
	return rows, born
}
