package sink

import (
	"context"
	"database/sql/driver"
	"fmt"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// patience is how long a transaction waits for a lock, how often it is tried when one is not free,
// and among which others it waits for a connection.
type patience struct {
	lockWait time.Duration
	tries    uint
	kind     workKind
	turn     <-chan struct{} // of a load
}

func (p patience) as(kind workKind) patience {
	p.kind = kind
	return p
}

// loading is for a transaction that waits until turn is closed.
func (p patience) loading(turn <-chan struct{}) patience {
	p.kind, p.turn = loadWork, turn
	return p
}

var (
	// patient outlasts the 20 seconds for which a frozen gateway can hold a lock. It alone is for short work.
	patient = patience{lockWait: 5 * time.Second, tries: 6, kind: shortWork}
	// hasty is for statements that others queue behind while they wait.
	hasty = patience{lockWait: 100 * time.Millisecond, tries: 1}
	once  = patience{lockWait: 2 * time.Second, tries: 1}
	// persistent lets loads through between its tries.
	persistent = patience{lockWait: 2 * time.Second, tries: 5}
	// dogged is persistent for as long as the loads under way can take.
	dogged = patience{lockWait: 2 * time.Second, tries: 15}
)

type transaction struct {
	sqlRunner
	raw dialect.Tx
}

// transact runs work in a transaction, and again from the start if a lock was not free.
// An error from the commit itself leaves the outcome unknown.
func (s *Store) transact(ctx context.Context, p patience, work func(tx *transaction) error) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval = 20 * time.Millisecond
	for try := uint(1); ; try++ {
		err := s.lanes.admit(ctx, p, func() error { return s.transactOnce(ctx, p.lockWait, work) })
		if try == p.tries || !hasFault(err, dialect.Busy) {
			return err
		}
		if sleep(ctx, pause.NextBackOff()) != nil {
			return err
		}
	}
}

func (s *Store) transactOnce(ctx context.Context, lockWait time.Duration, work func(tx *transaction) error) (err error) {
	conn, err := s.write.Conn(ctx)
	if err != nil {
		return classify(s.dialect, err)
	}
	defer conn.Close()

	// Cancelling ctx fails the next statement. The transaction's own context ends only to cut a silent connection.
	txCtx, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	var unsure bool
	guarded := func(step func() error) error {
		defer time.AfterFunc(statementTimeout, cut).Stop()
		stop := context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cut) })
		defer stop()
		err := step()
		unsure = unsure || err != nil
		return classify(s.dialect, err)
	}
	defer func() {
		if unsure || hasFault(err, dialect.Away) {
			_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // discards the connection
		}
	}()

	tx := transaction{raw: dialect.Tx{Conn: conn}}
	if err := guarded(func() (err error) { tx.raw.Tx, err = conn.BeginTx(txCtx, nil); return err }); err != nil {
		return err
	}
	tx.sqlRunner = sqlRunner{dialect: s.dialect, on: tx.raw.Tx, timeout: statementTimeout}
	if err = tx.execAll(ctx, s.dialect.Begin(lockWait)); err == nil {
		err = work(&tx)
	}
	if err != nil {
		_ = guarded(tx.raw.Rollback) // the first error is the cause; a failed rollback discards the connection
		return err
	}
	return guarded(tx.raw.Commit)
}

// update runs one statement as a transaction.
func (s *Store) update(ctx context.Context, query string, values ...any) (changed int64, err error) {
	err = s.transact(ctx, patient, func(tx *transaction) (err error) {
		changed, err = tx.change(ctx, query, values...)
		return err
	})
	return changed, err
}

// upsert runs insert if update changes no row. Both take the same values.
func (tx *transaction) upsert(ctx context.Context, update, insert string, values ...any) error {
	if changed, err := tx.change(ctx, update, values...); err != nil || changed > 0 {
		return err
	}
	return tx.exec(ctx, insert, values...)
}

// insert writes many rows of a control table.
func (tx *transaction) insert(ctx context.Context, table string, columns []string, rows iter.Seq[[]any]) error {
	ctx, cancel := context.WithTimeout(ctx, 3*statementTimeout)
	defer cancel()
	return classify(tx.dialect, dialect.Insert(ctx, tx.raw.Tx, tx.dialect, table, columns, func(yield func([]any) bool) {
		for row := range rows {
			if !yield(tx.bind(row)) {
				return
			}
		}
	}))
}

// lock holds a row of ctrl_counter until the transaction ends.
func (tx *transaction) lock(ctx context.Context, counter string) error {
	return tx.raise(ctx, counter, 0)
}

func (tx *transaction) raise(ctx context.Context, counter string, step int64) error {
	changed, err := tx.change(ctx, "UPDATE ctrl_counter SET n = n + ? WHERE name = ?", step, counter)
	if err == nil && changed != 1 {
		return fmt.Errorf("%w: %s in ctrl_counter", errNoRow, counter)
	}
	return err
}

// take takes a counter's next numbers, and returns the first.
func (tx *transaction) take(ctx context.Context, counter string, numbers int64) (n int64, err error) {
	if err := tx.raise(ctx, counter, numbers); err != nil {
		return 0, err
	}
	err = tx.one(ctx, "SELECT n FROM ctrl_counter WHERE name = ?", args{counter}, &n)
	return n - numbers + 1, err
}
