package dialect

import (
	"context"
	"database/sql"
)

// Scripts supports the SQL that users write in feed files. That SQL never passes through Rewrite.
type Scripts interface {
	// BeforeScript returns the statements after which unqualified names refer to the warehouse's tables.
	BeforeScript() []string
	// ClassifyScript is Classify for a user's statement. An error that would be an outage in our own SQL, such as a
	// failed connection to a foreign table, may be the statement's own fault.
	ClassifyScript(err error) Fault
	// Compile has the database parse a statement and resolve its names, without running it. It may fail with a
	// *RightError.
	Compile(ctx context.Context, tx *sql.Tx, statement string) error
	// Scratch returns an empty copy of a database's tables for a dry run, which the caller closes. It returns nil where
	// the dry run can use a transaction on the database itself.
	Scratch(ctx context.Context, live Querier) (*sql.DB, error)
}

// RowSecurer is for a database with row-level security. Our own statements run with it off, so that they fail rather
// than miss rows.
type RowSecurer interface {
	// RowSecurity returns the statement that turns the policies on for a user's SQL, or off again.
	RowSecurity(on bool) string
}

// RightError says that a statement is refused because the user lacks a right.
type RightError struct {
	Err   error
	Grant string // the GRANT statement that would fix it
}

func (e *RightError) Error() string { return e.Err.Error() }
func (e *RightError) Unwrap() error { return e.Err }

// Prepare implements Compile for a driver whose Prepare sends the statement to the server.
func Prepare(ctx context.Context, tx *sql.Tx, statement string) error {
	prepared, err := tx.PrepareContext(ctx, statement)
	if err != nil {
		return err
	}
	defer prepared.Close()
	return nil
}
