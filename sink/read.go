package sink

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// Fields say where each column of a row goes: to a *string, *int64, *float64 or *time.Time, which read NULL as
// zero, or to a sql.Scanner, such as a decimal's.
type Fields map[string]any

// ReadTable returns the rows of a deliverer's table, in no order, each as a T with the columns that fields names.
// They are all held in memory, so it is for aggregates and other small tables.
func ReadTable[T any](ctx context.Context, s *Store, deliverer string, fields func(*T) Fields) ([]T, error) {
	names := slices.Sorted(maps.Keys(fields(new(T))))
	// Qualified, because SQLite reads an unknown name in quotes as a text.
	query := fmt.Sprintf("SELECT %s FROM %s t", qualified(s.dialect, "t", names), s.dialect.Table(deliverer))
	rows, err := collect(ctx, s.read.bulk(), query, nil, func(row *T) []any {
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
