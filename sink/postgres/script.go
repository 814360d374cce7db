package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// scripts implements dialect.Scripts.
type scripts struct{ postgres }

func (scripts) BeforeScript() []string { return nil }

// ClassifyScript goes by the severity: after a mere ERROR the connection stands, so one about a connection or a login
// is about the statement's own, through a foreign table, say.
func (p scripts) ClassifyScript(err error) dialect.Fault {
	fault := p.Classify(err)
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok && answer.SeverityUnlocalized == "ERROR" && fault != dialect.LockTimeout {
		return dialect.Permanent
	}
	return fault
}

func (scripts) RowSecurity(on bool) string { return fmt.Sprintf("SET LOCAL row_security = %t", on) }

// Compile also asks about rights, which PostgreSQL itself does only when it runs a statement.
func (scripts) Compile(ctx context.Context, tx *sql.Tx, statement string) error {
	if err := dialect.Prepare(ctx, tx, statement); err != nil {
		return err
	}
	return checkRights(ctx, tx, statement)
}

func (scripts) Scratch(context.Context, dialect.Querier) (*sql.DB, error) { return nil, nil }
