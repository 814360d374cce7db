package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
)

// A connection that has gone silent is noticed only by these.
const (
	StatementTimeout = 20 * time.Second
	BulkTimeout      = 30 * time.Minute // for statements whose work grows with the warehouse
)

// readBackoff is how long a read waits before it asks for a lock again.
var readBackoff = Backoff{First: 20 * time.Millisecond, Max: time.Second}

// Runner runs shared SQL on a pool or in a transaction. It binds a zero time as NULL, and reads NULL as zero.
type Runner struct {
	Dialect dialect.Dialect
	on      interface {
		dialect.Querier
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	}
	timeout time.Duration
	// Outside a transaction, each statement takes a connection of the pool, through these lanes.
	pool  *lanes
	lanes []lane
}

// Args are the values of a query's markers.
type Args = []any

func (r Runner) Bulk() Runner {
	r.timeout = BulkTimeout
	if r.pool != nil {
		r.lanes = []lane{r.pool.bulkReads, r.pool.reads}
	}
	return r
}

// streaming is for a query whose rows are taken slowly.
func (r Runner) streaming() Runner {
	if r.pool != nil {
		r.lanes = []lane{r.pool.streams}
	}
	return r
}

// query runs a read. Outside a transaction it gives its connection up while a lock is not free, if the database lets it,
// so that the readers of one locked table do not keep all others waiting. A read that has begun to yield rows is not run again.
func (r Runner) query(ctx context.Context, read func(context.Context) (begun bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	for try := int64(1); ; try++ {
		var begun bool
		err := within(ctx, r.lanes, func() (err error) {
			begun, err = read(ctx)
			return err
		})
		if begun || r.pool == nil || !HasFault(err, dialect.LockTimeout) || !r.Dialect.Traits().ReadsYield {
			return err
		}
		if Sleep(ctx, readBackoff.Delay(try)) != nil {
			return &driverError{fault: dialect.ConnectionLost, err: err}
		}
	}
}

// Change runs a statement and returns how many rows it changed.
func (r Runner) Change(ctx context.Context, query string, values ...any) (changed int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	err = within(ctx, r.lanes, func() error {
		result, err := r.on.ExecContext(ctx, r.Dialect.Rewrite(query), r.bind(values)...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return classify(r.Dialect, err)
	})
	return changed, err
}

func (r Runner) Exec(ctx context.Context, query string, values ...any) error {
	_, err := r.Change(ctx, query, values...)
	return err
}

func (r Runner) ExecAll(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if err := r.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// Each scans every row into dests, and calls visit after each.
func (r Runner) Each(ctx context.Context, query string, values Args, dests []any, visit func() error) error {
	return r.query(ctx, func(ctx context.Context) (begun bool, err error) {
		err = r.scan(ctx, query, values, dests, func() error {
			begun = true
			return visit()
		})
		return begun, err
	})
}

func (r Runner) scan(ctx context.Context, query string, values Args, dests []any, visit func() error) error {
	rows, err := r.on.QueryContext(ctx, r.Dialect.Rewrite(query), r.bind(values)...)
	if err != nil {
		return classify(r.Dialect, err)
	}
	defer rows.Close()
	scanners := make([]any, len(dests))
	for i, dest := range dests {
		scanners[i] = scannerFor(dest)
	}
	for rows.Next() {
		if err := rows.Scan(scanners...); err != nil {
			return classify(r.Dialect, err)
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return classify(r.Dialect, rows.Err())
}

// One scans the only row of a query, or fails with errNoRow.
func (r Runner) One(ctx context.Context, query string, values Args, dests ...any) error {
	missing := ErrNoRow
	if err := r.Each(ctx, query, values, dests, func() error { missing = nil; return nil }); err != nil {
		return err
	}
	return missing
}

// Collect scans every row into a T, through the pointers that fields takes of it.
func Collect[T any](ctx context.Context, r Runner, query string, values Args, fields func(*T) []any) ([]T, error) {
	var row T
	all := []T{}
	err := r.Each(ctx, query, values, fields(&row), func() error {
		all = append(all, row)
		return nil
	})
	return all, err
}

// Column returns the values of a query with one column.
func Column[T any](ctx context.Context, r Runner, query string, values ...any) ([]T, error) {
	return Collect(ctx, r, query, values, func(v *T) []any { return []any{v} })
}

func (s *Store) Limit(n int) string {
	if n == 0 {
		return ""
	}
	return " " + s.Dialect.Limit(n)
}

// Ask lets a dialect put its own question to the catalog, under the runner's timeout.
func Ask[A, T any](ctx context.Context, r Runner, question func(context.Context, dialect.Querier, A) (T, error), about A) (answer T, err error) {
	err = r.query(ctx, func(ctx context.Context) (_ bool, err error) {
		answer, err = question(ctx, r.on, about)
		return false, classify(r.Dialect, err)
	})
	return answer, err
}

// DetachedFacts lists the tables that a fact's dropped partitions have become, and reports whether more will follow.
func DetachedFacts(ctx context.Context, r Runner, fact string) (tables []string, more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	tables, more, err = r.Dialect.Facts.Detached(ctx, r.on, fact)
	return tables, more, classify(r.Dialect, err)
}

func PartitionNames(ctx context.Context, r Runner, table string) ([]string, error) {
	return Ask(ctx, r, r.Dialect.Staging.Partitions, table)
}

func ColumnNames(ctx context.Context, r Runner, table string) ([]string, error) {
	query, values := r.Dialect.ColumnNames(table)
	return Column[string](ctx, r, query, values...)
}

// Verbatim is a text that is bound as it is. Any other is made storable, since it is a name that was checked, or only describes.
type Verbatim string

func (r Runner) bind(values []any) []any {
	bound := make([]any, len(values))
	for i, v := range values {
		switch v := v.(type) {
		case time.Time:
			if !v.IsZero() {
				bound[i] = r.Dialect.Bind(layout.Timestamp, value.FromTimestamp(v))
			}
		case string:
			bound[i] = Storable(r.Dialect, v)
		case *string:
			bound[i] = Storable(r.Dialect, *v)
		case Verbatim:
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

// Outside runs statements that a database refuses inside a transaction.
func (s *Store) Outside() Runner {
	return Runner{Dialect: s.Dialect, on: s.write, timeout: BulkTimeout, lanes: []lane{s.lanes.long}}
}

// Storable keeps a reason or an error from failing on the database's encoding.
func Storable(d dialect.Dialect, text string) string {
	charset := d.Traits().Charset
	if charset != nil && charset.Raw && len(text) > layout.MaxNote && utf8.RuneCountInString(text) <= layout.MaxNote {
		return strings.ToValidUTF8(text[:layout.MaxNote], "")
	}
	return charset.Approximate(text)
}
