package dialect

import (
	"context"
	"database/sql"
)

// Scripts runs users' own SQL, which never passes through Rewrite.
type Scripts interface {
	// BeforeScript returns the statements after which bare names lead to the store's tables.
	BeforeScript() []string
	// ClassifyScript is Classify, given that a user's statement can fail in ways that our own do only in an outage.
	ClassifyScript(err error) Fault
	// Compile has the database read a statement and find what it names, without running it.
	// It may fail with a *RightError.
	Compile(ctx context.Context, tx *sql.Tx, statement string) error
	// Scratch returns an empty copy of a database's tables to try statements on, which the caller closes.
	// It is nil where a transaction that is rolled back will do.
	Scratch(ctx context.Context, live Querier) (*sql.DB, error)
}

// RowSecurer is a dialect whose database can hide rows from a user. The store's own statements fail rather than miss any.
type RowSecurer interface {
	// RowSecurity returns the statement that puts the policies in force for a user's SQL, or ends that.
	RowSecurity(on bool) string
}

// RightError says that a statement is refused for want of a right.
type RightError struct {
	Err   error
	Grant string // the statement that gives it
}

func (e *RightError) Error() string { return e.Err.Error() }
func (e *RightError) Unwrap() error { return e.Err }

// Prepare is Compile for a driver that has the server prepare a statement at once.
func Prepare(ctx context.Context, tx *sql.Tx, statement string) error {
	prepared, err := tx.PrepareContext(ctx, statement)
	if err != nil {
		return err
	}
	defer prepared.Close()
	return nil
}
