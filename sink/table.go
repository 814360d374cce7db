package sink

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// Fields say where each column of a row goes: to a *string, *int64, *float64 or *time.Time, which read NULL as
// zero, or to a sql.Scanner, such as a decimal's.
type Fields map[string]any

// ReadTable returns the rows of a deliverer's table, in no order, each as a T with the columns that fields names.
// They are all held in memory, so it is for aggregates and other small tables.
func ReadTable[T any](ctx context.Context, s *sqldb.Store, deliverer string, fields func(*T) Fields) ([]T, error) {
	names := slices.Sorted(maps.Keys(fields(new(T))))
	// Qualified, because SQLite reads an unknown name in quotes as a text.
	query := fmt.Sprintf("SELECT %s FROM %s t", layout.Qualified(s.Dialect, "t", names), s.Dialect.Table(deliverer))
	rows, err := sqldb.Collect(ctx, s.Read.Bulk(), query, nil, func(row *T) []any {
		places, dests := fields(row), make([]any, len(names))
		for i, name := range names {
			dests[i] = places[name]
		}
		return dests
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", deliverer, err)
	}
	return rows, nil
}
