// Package script is the sql deliverer: it runs the user's statements over a bucket.
package script

import (
	"context"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target"
	"github.com/bucketgate/bucketgate/sink/usersql"
)

// sqlTarget is the user's own statements over a bucket. What they write to is the user's, and unknown to us.
type sqlTarget struct{ usersql.Runner }

func New(_ dialect.Dialect, _ *schema.Feed, deliverer *schema.Deliverer) target.Target {
	return &sqlTarget{usersql.Runner{Script: deliverer.Script}}
}

func (*sqlTarget) Tables() []layout.Table { return nil }

func (t *sqlTarget) Prepare(ctx context.Context, rows target.Staged) error {
	return t.SetUp(ctx, rows.Feed)
}

func (t *sqlTarget) Write(ctx context.Context, tx *sqldb.Tx, rows target.Staged) error {
	return usersql.Run(ctx, tx.Runner, sqldb.BulkTimeout, forBucket(t.SQL, rows.Table(), rows.Bucket.ID)...)
}

func (t *sqlTarget) Retract(ctx context.Context, tx *sqldb.Tx, _ *control.Feed, b bucketlog.Bucket) (target.Residue, error) {
	return target.Residue{}, usersql.Run(ctx, tx.Runner, sqldb.BulkTimeout, forBucket(t.Undo, "", b.ID)...)
}

func (t *sqlTarget) WhyPermanent(bucketlog.Bucket) string {
	if len(t.Undo) > 0 {
		return ""
	}
	return "it has no undo, so what its statements did stays"
}

func (*sqlTarget) Verify(context.Context, sqldb.Runner, int64) ([]string, error) { return nil, nil }

func (*sqlTarget) Prune(context.Context, *sqldb.Tx, int64) error { return nil }

func forBucket(statements []schema.Statement, table string, id int64) []schema.Statement {
	filled := make([]schema.Statement, len(statements))
	for i, statement := range statements {
		filled[i] = statement.ForBucket(table, id)
	}
	return filled
}
