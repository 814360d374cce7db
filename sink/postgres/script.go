package postgres

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

func (postgres) BeforeScript() []string { return nil }

// ClassifyScript goes by the severity: after a mere ERROR the connection stands, so one about a connection or a login
// is about the statement's own, through a foreign table, say.
func (p postgres) ClassifyScript(err error) dialect.Fault {
	fault := p.Classify(err)
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok && answer.SeverityUnlocalized == "ERROR" && fault != dialect.Busy {
		return dialect.Refused
	}
	return fault
}

func (postgres) Compile(ctx context.Context, tx *sql.Tx, statement string) error {
	return dialect.Prepare(ctx, tx, statement)
}

func (postgres) Scratch(context.Context, dialect.Querier) (*sql.DB, error) { return nil, nil }
