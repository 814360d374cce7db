package sink

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// A connection that has gone silent is noticed only by these.
const (
	statementTimeout = 20 * time.Second
	bulkTimeout      = 30 * time.Minute // for statements whose work grows with the warehouse
)

// maxReadPause is the longest that a read waits before it asks for a lock again.
const maxReadPause = time.Second

var timestampType = schema.Type{Kind: schema.Timestamp}

// sqlRunner runs shared SQL on a pool or in a transaction. It binds a zero time as NULL, and reads NULL as zero.
type sqlRunner struct {
	dialect dialect.Dialect
	on      interface {
		dialect.Querier
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	}
	timeout time.Duration
	// Outside a transaction, each statement takes a connection of the pool, through these lanes.
	pool  *lanes
	lanes []lane
}

// args are the values of a query's markers.
type args = []any

func (r sqlRunner) bulk() sqlRunner {
	r.timeout = bulkTimeout
	if r.pool != nil {
		r.lanes = []lane{r.pool.bulkReads, r.pool.reads}
	}
	return r
}

// streaming is for a query whose rows are taken slowly.
func (r sqlRunner) streaming() sqlRunner {
	if r.pool != nil {
		r.lanes = []lane{r.pool.streams}
	}
	return r
}

// query runs a read. Outside a transaction it gives its connection up while a lock is not free, if the database lets it,
// so that the readers of one locked table do not keep all others waiting. A read that has begun to yield rows is not run again.
func (r sqlRunner) query(ctx context.Context, read func(context.Context) (begun bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, maxReadPause) {
		var begun bool
		err := within(ctx, r.lanes, func() (err error) {
			begun, err = read(ctx)
			return err
		})
		if begun || r.pool == nil || !hasFault(err, dialect.Busy) || !r.dialect.Traits().ReadsYield {
			return err
		}
		if sleep(ctx, pause) != nil {
			return &driverError{dialect.Away, err}
		}
	}
}

// change runs a statement and returns how many rows it changed.
func (r sqlRunner) change(ctx context.Context, query string, values ...any) (changed int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	err = within(ctx, r.lanes, func() error {
		result, err := r.on.ExecContext(ctx, r.dialect.Rewrite(query), r.bind(values)...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return classify(r.dialect, err)
	})
	return changed, err
}

func (r sqlRunner) exec(ctx context.Context, query string, values ...any) error {
	_, err := r.change(ctx, query, values...)
	return err
}

func (r sqlRunner) execAll(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if err := r.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// each scans every row into dests, and calls visit after each.
func (r sqlRunner) each(ctx context.Context, query string, values args, dests []any, visit func() error) error {
	return r.query(ctx, func(ctx context.Context) (begun bool, err error) {
		err = r.scan(ctx, query, values, dests, func() error {
			begun = true
			return visit()
		})
		return begun, err
	})
}

func (r sqlRunner) scan(ctx context.Context, query string, values args, dests []any, visit func() error) error {
	rows, err := r.on.QueryContext(ctx, r.dialect.Rewrite(query), r.bind(values)...)
	if err != nil {
		return classify(r.dialect, err)
	}
	defer rows.Close()
	scanners := make([]any, len(dests))
	for i, dest := range dests {
		scanners[i] = scannerFor(dest)
	}
	for rows.Next() {
		if err := rows.Scan(scanners...); err != nil {
			return classify(r.dialect, err)
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return classify(r.dialect, rows.Err())
}

// one scans the only row of a query, or fails with errNoRow.
func (r sqlRunner) one(ctx context.Context, query string, values args, dests ...any) error {
	missing := errNoRow
	if err := r.each(ctx, query, values, dests, func() error { missing = nil; return nil }); err != nil {
		return err
	}
	return missing
}

// collect scans every row into a T, through the pointers that fields takes of it.
func collect[T any](ctx context.Context, r sqlRunner, query string, values args, fields func(*T) []any) ([]T, error) {
	var row T
	all := []T{}
	err := r.each(ctx, query, values, fields(&row), func() error {
		all = append(all, row)
		return nil
	})
	return all, err
}

// column returns the values of a query with one column.
func column[T any](ctx context.Context, r sqlRunner, query string, values ...any) ([]T, error) {
	return collect(ctx, r, query, values, func(v *T) []any { return []any{v} })
}

func (s *Store) limit(n int) string {
	if n == 0 {
		return ""
	}
	return " " + s.dialect.Limit(n)
}

// ask lets a dialect put its own question to the catalog, under the runner's timeout.
func ask[A, T any](ctx context.Context, r sqlRunner, question func(context.Context, dialect.Querier, A) (T, error), about A) (answer T, err error) {
	err = r.query(ctx, func(ctx context.Context) (_ bool, err error) {
		answer, err = question(ctx, r.on, about)
		return false, classify(r.dialect, err)
	})
	return answer, err
}

func partitionNames(ctx context.Context, r sqlRunner, table string) ([]string, error) {
	return ask(ctx, r, r.dialect.Partitions, table)
}

func columnNames(ctx context.Context, r sqlRunner, table string) ([]string, error) {
	query, values := r.dialect.ColumnNames(table)
	return column[string](ctx, r, query, values...)
}

// verbatim is a text that is bound as it is. Any other is made storable, since it is a name that was checked, or only describes.
type verbatim string

func (r sqlRunner) bind(values []any) []any {
	bound := make([]any, len(values))
	for i, v := range values {
		switch v := v.(type) {
		case time.Time:
			if !v.IsZero() {
				bound[i] = r.dialect.Bind(timestampType, schema.TimestampValue(v))
			}
		case string:
			bound[i] = storable(r.dialect, v)
		case *string:
			bound[i] = storable(r.dialect, *v)
		case verbatim:
			bound[i] = string(v)
		default:
			bound[i] = v
		}
	}
	return bound
}

type scanFunc func(value any) error

func (f scanFunc) Scan(value any) error { return f(value) }

func scannerFor(dest any) any {
	switch dest := dest.(type) {
	case *time.Time:
		return scanFunc(func(value any) (err error) {
			*dest, err = readTime(value)
			return err
		})
	case *string:
		return orZero(dest)
	case *int64:
		return orZero(dest)
	case *float64:
		return orZero(dest)
	default:
		return dest
	}
}

func orZero[T any](dest *T) scanFunc {
	return func(value any) error {
		var nullable sql.Null[T]
		err := nullable.Scan(value)
		*dest = nullable.V
		return err
	}
}

func readTime(value any) (time.Time, error) {
	switch value := value.(type) {
	case nil:
		return time.Time{}, nil
	case time.Time:
		return value.UTC(), nil
	case string:
		return time.Parse(time.DateTime, value)
	default:
		return time.Time{}, fmt.Errorf("%v is not a time", value)
	}
}
