package sink

import (
	"context"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// sqlTarget is the user's own statements over a bucket. What they write to is the user's, and unknown to us.
type sqlTarget struct{ script }

func newSQLTarget(_ dialect.Dialect, _ *schema.Feed, deliverer *schema.Deliverer) target {
	return &sqlTarget{script{Script: deliverer.Script}}
}

func (*sqlTarget) tables() []table { return nil }

func (t *sqlTarget) prepare(ctx context.Context, rows staged) error { return t.setUp(ctx, rows.feed) }

func (t *sqlTarget) write(ctx context.Context, tx *transaction, rows staged) error {
	return runScript(ctx, tx.sqlRunner, bulkTimeout, forBucket(t.SQL, rows.table(), rows.bucket.ID)...)
}

func (t *sqlTarget) retract(ctx context.Context, tx *transaction, _ *Feed, b Bucket) (residue, error) {
	return residue{}, runScript(ctx, tx.sqlRunner, bulkTimeout, forBucket(t.Undo, "", b.ID)...)
}

func (t *sqlTarget) whyPermanent(Bucket) string {
	if len(t.Undo) > 0 {
		return ""
	}
	return "it has no undo, so what its statements did stays"
}

func (*sqlTarget) verify(context.Context, sqlRunner, int64) ([]string, error) { return nil, nil }

func (*sqlTarget) prune(context.Context, *transaction, int64) error { return nil }

func forBucket(statements []schema.Statement, table string, id int64) []schema.Statement {
	filled := make([]schema.Statement, len(statements))
	for i, statement := range statements {
		filled[i] = statement.ForBucket(table, id)
	}
	return filled
}
