package sqldb

import (
	"context"
	"iter"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Insert writes many rows of a control table. It binds values as Exec does.
func (tx *Tx) Insert(ctx context.Context, table string, columns []string, rows iter.Seq[[]any]) error {
	ctx, cancel := context.WithTimeout(ctx, 3*StatementTimeout)
	defer cancel()
	return tx.InsertBound(ctx, table, columns, func(yield func([]any) bool) {
		for row := range rows {
			if !yield(tx.bind(row)) {
				return
			}
		}
	})
}

// InsertBound writes rows whose values come from Dialect.Bind. The caller sets the timeout.
func (tx *Tx) InsertBound(ctx context.Context, table string, columns []string, rows iter.Seq[[]any]) error {
	return classify(tx.Dialect, dialect.Insert(ctx, tx.raw.Tx, tx.Dialect.Core, table, columns, rows))
}

// Load fills a bucket's new partition in the database's fastest way. The caller sets the timeout.
func (tx *Tx) Load(ctx context.Context, l dialect.Load) error {
	return classify(tx.Dialect, tx.Dialect.Staging.Load(ctx, tx.raw, l))
}

// InsertLoad writes a bucket's rows to a table that exists already. The caller sets the timeout.
func (tx *Tx) InsertLoad(ctx context.Context, table string, l dialect.Load) error {
	return classify(tx.Dialect, dialect.InsertLoad(ctx, tx.raw.Tx, tx.Dialect.Core, table, l))
}
