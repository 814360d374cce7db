package sink

import (
	"context"
	"maps"
	"slices"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// transferTable lists the messages of a bucket's archive file that another bucket holds, which a replay must leave out.
var transferTable = dialect.Table{Name: "ctrl_transfer", PrimaryKey: []string{"bucket_id", "first_message_no"}, Columns: slices.Concat(
	required(numberType, "bucket_id, first_message_no, last_message_no"), optional(numberType, "to_bucket_id"),
)}

// Transfers says of some messages of a bucket, by number, which bucket holds them now. That is zero if only a receipt shows it.
type Transfers map[int]int64

func readTransfers(ctx context.Context, r sqlRunner, bucket int64) (Transfers, error) {
	transfers := Transfers{}
	var first, last, to int64
	err := r.each(ctx, "SELECT first_message_no, last_message_no, to_bucket_id FROM ctrl_transfer WHERE bucket_id = ?",
		args{bucket}, []any{&first, &last, &to}, func() error {
			for number := first; number <= last; number++ {
				transfers[int(number)] = to
			}
			return nil
		})
	return transfers, err
}

// storeTransfers records that spans of a bucket's message numbers are now another bucket's.
func (tx *transaction) storeTransfers(ctx context.Context, bucket int64, spans []bucketer.Span, to int64) error {
	var owner any
	if to != 0 {
		owner = to
	}
	return tx.insert(ctx, transferTable.Name, namesOf(transferTable.Columns), func(yield func([]any) bool) {
		for _, span := range spans {
			if !yield(args{bucket, int64(span.First), int64(span.Last), owner}) {
				return
			}
		}
	})
}

// spans groups the messages by their owner.
func (t Transfers) spans() map[int64][]bucketer.Span {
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
