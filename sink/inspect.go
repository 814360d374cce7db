package sink

import (
	"context"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Inspect fails with a *RefusalError if the database's settings or the user's rights would keep a gateway from running feeds.
// The notes are of what works, at a price. It changes nothing.
func (s *Store) Inspect(ctx context.Context, feeds []*schema.Feed) (notes []string, err error) {
	inspector, ok := s.dialect.(dialect.Inspector)
	if !ok {
		return nil, nil
	}
	// A missing right can be why there is no plan. Any other cause is for Plan to report.
	pending, err := s.planTables(ctx, feeds)
	if isOutage(ctx, err) {
		return nil, err
	}
	problems, err := ask(ctx, s.read.bulk(), func(ctx context.Context, q dialect.Querier, tables []dialect.Table) (problems []string, err error) {
		problems, notes, err = inspector.Inspect(ctx, q, tables, pending)
		return problems, err
	}, slices.Concat(controlTables, distinctTables(s.dialect, feeds...), viewsToRead(s.dialect, feeds)))
	if err == nil && len(problems) > 0 {
		err = &RefusalError{problems}
	}
	return notes, err
}
