package sink

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Rows is a stream of typed rows, which holds one in memory at a time: the row and its texts are reused.
// An error is its last element. Each pass over it runs its query anew.
type Rows = iter.Seq2[schema.Row, error]

var errEnoughRows = errors.New("the reader wants no more rows")

// stream reads the rows of a query that has these columns.
func (r sqlRunner) stream(ctx context.Context, columns []dialect.Column, query string, values ...any) Rows {
	return func(yield func(schema.Row, error) bool) {
		row, dests := make(schema.Row, len(columns)), make([]any, len(columns))
		for i, c := range columns {
			dests[i] = &valueScanner{Type: c.Type, into: &row[i]}
		}
		err := r.streaming().each(ctx, query, values, dests, func() error {
			if !yield(row, nil) {
				return errEnoughRows
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnoughRows) {
			yield(nil, err)
		}
	}
}

// valueScanner reads one column, in whichever form a driver has it.
type valueScanner struct {
	schema.Type
	into *schema.Value
	text []byte
}

func (s *valueScanner) Scan(stored any) (err error) {
	if *s.into, err = s.read(stored); err != nil {
		return fmt.Errorf("read a %s: %w", s.Type, err)
	}
	return nil
}

func (s *valueScanner) read(stored any) (schema.Value, error) {
	if stored == nil {
		return schema.Value{}, nil
	}
	if s.Kind == schema.Timestamp {
		instant, err := readTime(stored)
		return schema.TimestampValue(instant), err
	}
	s.text = s.text[:0]
	switch stored := stored.(type) {
	case string:
		s.text = append(s.text, stored...)
	case []byte:
		s.text = append(s.text, stored...)
	case int64:
		s.text = strconv.AppendInt(s.text, stored, 10)
	case float64:
		if s.Kind == schema.Float {
			return schema.FloatValue(stored), nil
		}
		s.text = strconv.AppendFloat(s.text, stored, 'f', -1, 64) // the digits of a short decimal in SQLite
	case time.Time:
		return schema.DateValue(stored), nil
	default:
		s.text = fmt.Append(s.text, stored)
	}
	return s.ParseText(s.text)
}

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
