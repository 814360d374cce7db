package migrate

import (
	"context"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target/kinds"
)

// Inspect fails with a *RefusalError if the database's settings or the user's rights would keep a gateway from running feeds.
// The notes are of what works, at a price. It changes nothing.
func Inspect(ctx context.Context, s *sqldb.Store, feeds []*schema.Feed) (notes []string, err error) {
	inspector := s.Dialect.Inspector
	if inspector == nil {
		return nil, nil
	}
	// A missing right can be why there is no plan. Any other cause is for Plan to report.
	pending, err := planTables(ctx, s, feeds)
	if sqldb.IsOutage(ctx, err) {
		return nil, err
	}
	problems, err := sqldb.Ask(ctx, s.Read.Bulk(), func(ctx context.Context, q dialect.Querier, tables []dialect.Table) (problems []string, err error) {
		problems, notes, err = inspector.Inspect(ctx, q, tables, pending)
		return problems, err
	}, slices.Concat(controlTables, kinds.DistinctTables(s.Dialect, feeds...), kinds.ViewsToRead(s.Dialect, feeds)))
	if err == nil && len(problems) > 0 {
		err = &sqldb.RefusalError{Reasons: problems}
	}
	return notes, err
}
