package sink

import (
	"context"
	"slices"
	"strconv"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var receiptTable = dialect.Table{Name: "ctrl_receipt", PrimaryKey: []string{"feed", "scope"}, Columns: slices.Concat(
	required(nameType, "feed"), required(scopeType, "scope"), required(numberType, "commit_no"),
	required(receiptsType, "receipts"), optional(timestampType, "confirmed_at"),
)}

// storeReceipts writes the bucket's receipts and the load's mark, and returns the rows for the ledger to learn
// once they are committed.
func (w *loadWriter) storeReceipts(ctx context.Context, tx *transaction) ([]receiptRow, error) {
	rows, err := w.receiptRows(ctx, tx)
	if err != nil {
		return nil, err
	}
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
	return rows, nil
}

// receiptRows works on a copy, since the ledger in memory must never be ahead of the database.
func (w *loadWriter) receiptRows(ctx context.Context, tx *transaction) (rows []receiptRow, err error) {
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
		err = w.passMark(ctx, tx, &next)
	} else if mark != nil {
		next.StartAt(*mark)
	}
	for _, scope := range scopes {
		rows = append(rows, receiptRow{scope, w.load.commit, next.EncodeScope(scope)})
	}
	if ours.HasDigests() {
		rows = append(rows, receiptRow{digestScope + strconv.FormatInt(w.load.commit, 10), w.load.commit, ours.EncodeDigests()})
	}
	return rows, err
}
