package sqldb

import (
	"context"
	"fmt"
	"time"
)

// LockPolicy says how long a transaction waits for a lock, how often it is tried after a lock timeout,
// and which share of the connections (which lane) it uses.
type LockPolicy struct {
	// LockWait is the lock timeout of each try.
	LockWait time.Duration

	tries          int64
	kind           workKind
	previousCommit <-chan struct{} // closed when the previous bucket has committed; nil except for a load
}

// The lock policies, each named for the work that uses it.
var (
	// ForControlRows is for short work on a few rows. It waits 30 s in all, which outlasts the 20 s for which
	// a frozen gateway can keep a lock.
	ForControlRows = LockPolicy{LockWait: 5 * time.Second, tries: 6, kind: shortWork}
	// ForPruning also waits 30 s, and is for work on many rows.
	ForPruning = LockPolicy{LockWait: 5 * time.Second, tries: 6, kind: longWork}
	// ForJob also waits 30 s, and is for the user's jobs and metrics.
	ForJob = LockPolicy{LockWait: 5 * time.Second, tries: 6, kind: jobWork}

	// ForDelivery is tried once, because the caller has other buckets to go on with.
	ForDelivery = LockPolicy{LockWait: 2 * time.Second, tries: 1, kind: longWork}
	// ForHeartbeat is tried once, on a connection that no other work can take.
	ForHeartbeat = LockPolicy{LockWait: 2 * time.Second, tries: 1, kind: heartbeatWork}

	// ForSchemaChange releases its locks between tries, so that loads get through.
	ForSchemaChange = LockPolicy{LockWait: 2 * time.Second, tries: 5, kind: longWork}
	// ForLedgerLock retries for about 30 s, to outlast running loads.
	ForLedgerLock = LockPolicy{LockWait: 2 * time.Second, tries: 15, kind: longWork}
	// ForStagingDDL also retries for 30 s. Loads wait for it, so it takes a connection from the lane for short work.
	ForStagingDDL = LockPolicy{LockWait: 2 * time.Second, tries: 15, kind: shortWork}

	// ForBackground gives up almost at once. It is for work that can be left for later, and that would block
	// others while it waited.
	ForBackground = LockPolicy{LockWait: 100 * time.Millisecond, tries: 1, kind: longWork}
	// ForFactDDL also gives up soon, because queries queue behind it. It waits long enough for short queries to end.
	ForFactDDL = LockPolicy{LockWait: 500 * time.Millisecond, tries: 1, kind: longWork}
	// ForApplicationDDL makes many short tries, because the application's statements queue behind each.
	ForApplicationDDL = LockPolicy{LockWait: 200 * time.Millisecond, tries: 12, kind: longWork}
)

// ForLoad is the policy of a load, which waits inside its transaction until previousCommit is closed.
func ForLoad(previousCommit <-chan struct{}) LockPolicy {
	p := ForControlRows
	p.kind, p.previousCommit = loadWork, previousCommit
	return p
}

// LockRows locks the rows that match a condition, or all rows if it is empty, until the transaction ends.
// It sets a column to itself, which takes a write lock in every database. The column should not be part of a key.
func (tx *Tx) LockRows(ctx context.Context, table, column, where string, values ...any) error {
	return tx.Exec(ctx, lockStatement(table, column, where), values...)
}

// LockRow locks the matching rows, and reports whether there were any.
func (tx *Tx) LockRow(ctx context.Context, table, column, where string, values ...any) (found bool, err error) {
	locked, err := tx.Change(ctx, lockStatement(table, column, where), values...)
	return locked > 0, err
}

func lockStatement(table, column, where string) string {
	statement := "UPDATE " + table + " SET " + column + " = " + column
	if where == "" {
		return statement
	}
	return statement + " WHERE " + where
}

// Lock locks a row of ctrl_counter until the transaction ends.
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

// Take reserves a counter's next numbers, and returns the first.
func (tx *Tx) Take(ctx context.Context, counter string, numbers int64) (n int64, err error) {
	if err := tx.raise(ctx, counter, numbers); err != nil {
		return 0, err
	}
	err = tx.One(ctx, "SELECT n FROM ctrl_counter WHERE name = ?", Args{counter}, &n)
	return n - numbers + 1, err
}
