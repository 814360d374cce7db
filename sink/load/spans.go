package load

import (
	"context"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// SpanTable says which messages each bucket took. The ledger's own receipts name no bucket.
var SpanTable = dialect.Table{Name: "ctrl_bucket_span", PrimaryKey: []string{"bucket_id", "scope"}, Columns: slices.Concat(
	layout.Required(layout.Number, "bucket_id"), layout.Required(layout.Scope, "scope"), layout.Required(layout.Name, "feed"),
	layout.Required(layout.Number, "first_seq, last_seq"), layout.Required(layout.Receipts, "spans"),
)}

// storeSpans writes a row for each sequence that the bucket has messages of.
func (w *Writer) storeSpans(ctx context.Context, tx *sqldb.Tx) error {
	receipts := w.Bucket.Receipts()
	return tx.Insert(ctx, SpanTable.Name, layout.Names(SpanTable.Columns), func(yield func([]any) bool) {
		for _, scope := range slices.DeleteFunc(receipts.Scopes(), reject.IsReplay) {
			spans := receipts.Spans(scope)
			if len(spans) > 0 && !yield(sqldb.Args{w.Load.ID, scope, w.Feed.Name, int64(spans[0].First), int64(spans[len(spans)-1].Last), bucketer.EncodeSpans(spans)}) {
				return
			}
		}
	})
}
