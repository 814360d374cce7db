package db2

import (
	"context"
	"database/sql"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// scripts implements dialect.Scripts.
type scripts struct{ db2 }

// BeforeScript is needed because Db2 looks for a bare name in the schema named after the user.
// The setting stays on the connection, where it changes nothing for our own statements: they give the schema.
func (d scripts) BeforeScript() []string {
	return []string{"SET CURRENT SCHEMA = " + d.Quote(d.schema)}
}

func (d scripts) ClassifyScript(err error) dialect.Fault { return d.Classify(err) }

// Compile relies on DeferredPrepare=0 in the connection string.
func (scripts) Compile(ctx context.Context, tx *sql.Tx, statement string) error {
	return dialect.Prepare(ctx, tx, statement)
}

func (scripts) Scratch(context.Context, dialect.Querier) (*sql.DB, error) { return nil, nil }
