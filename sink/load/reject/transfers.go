package reject

import (
	"context"
	"maps"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// TransferTable lists the messages of a bucket's archive file that another bucket holds, which a replay must leave out.
var TransferTable = dialect.Table{Name: "ctrl_transfer", PrimaryKey: []string{"bucket_id", "first_message_no"}, Columns: slices.Concat(
	layout.Required(layout.Number, "bucket_id, first_message_no, last_message_no"), layout.Optional(layout.Number, "to_bucket_id"),
)}

// Transfers says of some messages of a bucket, by number, which bucket holds them now. That is zero if only a receipt shows it.
type Transfers map[int]int64

func ReadTransfers(ctx context.Context, r sqldb.Runner, bucket int64) (Transfers, error) {
	transfers := Transfers{}
	var first, last, to int64
	err := r.Each(ctx, "SELECT first_message_no, last_message_no, to_bucket_id FROM ctrl_transfer WHERE bucket_id = ?",
		sqldb.Args{bucket}, []any{&first, &last, &to}, func() error {
			for number := first; number <= last; number++ {
				transfers[int(number)] = to
			}
			return nil
		})
	return transfers, err
}

// StoreTransfers records that spans of a bucket's message numbers are now another bucket's.
func StoreTransfers(ctx context.Context, tx *sqldb.Tx, bucket int64, spans []bucketer.Span, to int64) error {
	var owner any
	if to != 0 {
		owner = to
	}
	return tx.Insert(ctx, TransferTable.Name, layout.Names(TransferTable.Columns), func(yield func([]any) bool) {
		for _, span := range spans {
			if !yield(sqldb.Args{bucket, int64(span.First), int64(span.Last), owner}) {
				return
			}
		}
	})
}

// Spans groups the messages by their owner.
func (t Transfers) Spans() map[int64][]bucketer.Span {
	all := map[int64][]bucketer.Span{}
	for _, number := range slices.Sorted(maps.Keys(t)) {
		to := t[number]
		if spans := all[to]; len(spans) > 0 && spans[len(spans)-1].Last+1 == uint64(number) {
			spans[len(spans)-1].Last++
			continue
		}
		all[to] = append(all[to], bucketer.Span{First: uint64(number), Last: uint64(number)})
	}
	return all
}
