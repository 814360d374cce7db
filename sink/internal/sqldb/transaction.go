package sqldb

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// LockPolicy is how long a transaction waits for a lock, how often it is tried when one is not free,
// and among which others it waits for a connection.
type LockPolicy struct {
	LockWait time.Duration
	Tries    uint
	kind     workKind
	turn     <-chan struct{} // of a load
}

func (p LockPolicy) As(kind workKind) LockPolicy {
	p.kind = kind
	return p
}

// Loading is for a transaction that waits until turn is closed.
func (p LockPolicy) Loading(turn <-chan struct{}) LockPolicy {
	p.kind, p.turn = loadWork, turn
	return p
}

var (
	// WaitLong outlasts the 20 seconds for which a frozen gateway can hold a lock. It alone is for short work.
	WaitLong = LockPolicy{LockWait: 5 * time.Second, Tries: 6, kind: ShortWork}
	// NoWait is for statements that others queue behind while they wait.
	NoWait   = LockPolicy{LockWait: 100 * time.Millisecond, Tries: 1}
	WaitOnce = LockPolicy{LockWait: 2 * time.Second, Tries: 1}
	// Retry lets loads through between its tries.
	Retry = LockPolicy{LockWait: 2 * time.Second, Tries: 5}
	// RetryLong is persistent for as long as the loads under way can take.
	RetryLong = LockPolicy{LockWait: 2 * time.Second, Tries: 15}
)

type Tx struct {
	Runner
	Raw dialect.Tx
}

// Transact runs work in a transaction, and again from the start if a lock was not free.
// An error from the commit itself leaves the outcome unknown.
func (s *Store) Transact(ctx context.Context, p LockPolicy, work func(tx *Tx) error) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval = 20 * time.Millisecond
	for try := uint(1); ; try++ {
		err := s.lanes.admit(ctx, p, func() error { return s.transactOnce(ctx, p.LockWait, work) })
		if try == p.Tries || !HasFault(err, dialect.Busy) {
			return err
		}
		if Sleep(ctx, pause.NextBackOff()) != nil {
			return err
		}
	}
}

func (s *Store) transactOnce(ctx context.Context, lockWait time.Duration, work func(tx *Tx) error) (err error) {
	conn, err := s.Write.Conn(ctx)
	if err != nil {
		return Classify(s.Dialect, err)
	}
	defer conn.Close()

	// Cancelling ctx fails the next statement. The transaction's own context ends only to cut a silent connection.
	txCtx, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	var unsure bool
	guarded := func(step func() error) error {
		defer time.AfterFunc(StatementTimeout, cut).Stop()
		stop := context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cut) })
		defer stop()
		err := step()
		unsure = unsure || err != nil
		return Classify(s.Dialect, err)
	}
	defer func() {
		if unsure || HasFault(err, dialect.Away) {
			_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // discards the connection
		}
	}()

	tx := Tx{Raw: dialect.Tx{Conn: conn}}
	if err := guarded(func() (err error) { tx.Raw.Tx, err = conn.BeginTx(txCtx, nil); return err }); err != nil {
		return err
	}
	tx.Runner = Runner{Dialect: s.Dialect, On: tx.Raw.Tx, Timeout: StatementTimeout}
	if err = tx.ExecAll(ctx, s.Dialect.Begin(lockWait)); err == nil {
		err = work(&tx)
	}
	if err != nil {
		_ = guarded(tx.Raw.Rollback) // the first error is the cause; a failed rollback discards the connection
		return err
	}
	return guarded(tx.Raw.Commit)
}

// Update runs one statement as a transaction.
func (s *Store) Update(ctx context.Context, query string, values ...any) (changed int64, err error) {
	err = s.Transact(ctx, WaitLong, func(tx *Tx) (err error) {
		changed, err = tx.Change(ctx, query, values...)
		return err
	})
	return changed, err
}

// Upsert runs insert if update changes no row. Both take the same values.
func (tx *Tx) Upsert(ctx context.Context, update, insert string, values ...any) error {
	if changed, err := tx.Change(ctx, update, values...); err != nil || changed > 0 {
		return err
	}
	return tx.Exec(ctx, insert, values...)
}

// Insert writes many rows of a control table.
func (tx *Tx) Insert(ctx context.Context, table string, columns []string, rows iter.Seq[[]any]) error {
	ctx, cancel := context.WithTimeout(ctx, 3*StatementTimeout)
	defer cancel()
	return Classify(tx.Dialect, dialect.Insert(ctx, tx.Raw.Tx, tx.Dialect, table, columns, func(yield func([]any) bool) {
		for row := range rows {
			if !yield(tx.bind(row)) {
				return
			}
		}
	}))
}

// Lock holds a row of ctrl_counter until the transaction ends.
func (tx *Tx) Lock(ctx context.Context, counter string) error {
	return tx.raise(ctx, counter, 0)
}

func (tx *Tx) raise(ctx context.Context, counter string, step int64) error {
	changed, err := tx.Change(ctx, "UPDATE ctrl_counter SET n = n + ? WHERE name = ?", step, counter)
	if err == nil && changed != 1 {
		return fmt.Errorf("%w: %s in ctrl_counter", ErrNoRow, counter)
	}
	return err
}

// Take takes a counter's next numbers, and returns the first.
func (tx *Tx) Take(ctx context.Context, counter string, numbers int64) (n int64, err error) {
	if err := tx.raise(ctx, counter, numbers); err != nil {
		return 0, err
	}
	err = tx.One(ctx, "SELECT n FROM ctrl_counter WHERE name = ?", Args{counter}, &n)
	return n - numbers + 1, err
}

// Attempt undoes a step that finds a lock taken, and lets go of the step's own locks. The transaction goes on.
func (tx *Tx) Attempt(ctx context.Context, step func() error) error {
	if err := tx.Exec(ctx, "SAVEPOINT attempt"); err != nil {
		return err
	}
	err := step()
	if HasFault(err, dialect.Busy) {
		return cmp.Or(tx.ExecAll(ctx, []string{"ROLLBACK TO SAVEPOINT attempt", "RELEASE SAVEPOINT attempt"}), err)
	}
	return err
}

// WaitBriefly is for DDL on a fact: its queries queue behind a statement that waits, and are seldom all as short as hasty needs.
var WaitBriefly = LockPolicy{LockWait: 500 * time.Millisecond, Tries: 1}
