package postgres

import (
	"context"
	"database/sql"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

func (postgres) BeforeScript() []string { return nil }

func (postgres) Compile(ctx context.Context, tx *sql.Tx, statement string) error {
	return dialect.Prepare(ctx, tx, statement)
}

func (postgres) Scratch(context.Context, dialect.Querier) (*sql.DB, error) { return nil, nil }
