package sinktest

import (
	"context"
	"errors"

	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Interrupted returns a database that asks before each statement, and before each bucket's rows, whether to send it.
// What alive refuses fails, and so does its transaction: a test can stop a gateway between any two statements.
func Interrupted(database sink.Database, alive func(statement string) bool) sink.Database {
	plain := database.New
	database.New = func(url string) (dialect.Dialect, error) {
		d, err := plain(url)
		return interrupted{d, alive}, err
	}
	return database
}

type interrupted struct {
	dialect.Dialect
	alive func(statement string) bool
}

func (i interrupted) Rewrite(query string) string {
	if !i.alive(query) {
		return "INTERRUPTED"
	}
	return i.Dialect.Rewrite(query)
}

func (i interrupted) Load(ctx context.Context, tx dialect.Tx, l dialect.Load) error {
	if !i.alive("LOAD " + l.Stage.Name) {
		return errors.New("interrupted")
	}
	return i.Dialect.Load(ctx, tx, l)
}
