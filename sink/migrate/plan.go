package migrate

import (
	"context"
	"errors"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/usersql"
)

// PlanEmpty returns the statements that give feeds their tables in an empty database. It connects to nothing.
// The URL may be empty, and is read only for its options.
func PlanEmpty(ctx context.Context, database sink.Database, url string, feeds []*schema.Feed) ([]string, error) {
	d, err := database.New(url)
	if err != nil {
		return nil, &sqldb.SetupError{Err: err}
	}
	statements, err := planEmpty(ctx, d, feeds)
	return append(statements, usersql.PlanEmpty(d, feeds)...), err
}

func planEmpty(ctx context.Context, d dialect.Dialect, feeds []*schema.Feed) (_ []string, err error) {
	m := newMigration(d, nil, nil)
	m.statements, err = controlStatements(d)
	if err != nil {
		return nil, err
	}
	for _, feed := range feeds {
		if err := m.addFeed(ctx, feed); err != nil {
			return nil, err
		}
	}
	return m.script()
}

// Plan returns the statements that registering and setting up feeds would run in this database. It changes nothing.
func Plan(ctx context.Context, s *sqldb.Store, feeds []*schema.Feed) ([]string, error) {
	statements, err := PlanTables(ctx, s, feeds)
	if err != nil {
		return nil, err
	}
	setups, err := usersql.Plan(ctx, s, feeds)
	return append(statements, setups...), err
}

// PlanTables returns the statements that create or alter the tables. Unlike Plan, it leaves out the setup statements of
// the user's own SQL.
func PlanTables(ctx context.Context, s *sqldb.Store, feeds []*schema.Feed) ([]string, error) {
	m := newMigration(s.Dialect, &s.Read, s.Parser)
	switch err := control.Check(ctx, s); {
	case errors.Is(err, control.ErrNoTables):
		for _, feed := range feeds {
			if err := m.checkExistingColumns(ctx, feed); err != nil {
				return nil, err
			}
		}
		if _, err := m.result(); err != nil {
			return nil, err
		}
		return planEmpty(ctx, s.Dialect, feeds)
	case errors.Is(err, control.ErrOldFormat):
		if err := m.upgradeTables(ctx); err != nil {
			return nil, err
		}
	case err != nil:
		return nil, err
	}
	for _, feed := range feeds {
		current, err := currentFeed(ctx, s, s.Read, feed.Name)
		if err == nil {
			err = errors.Join(m.checkFeed(ctx, current, feed), m.addFeed(ctx, feed))
		}
		if err != nil {
			return nil, err
		}
	}
	return m.script()
}

// script returns the statements exactly as the database would receive them.
func (m *migration) script() ([]string, error) {
	statements, err := m.result()
	for i, statement := range statements {
		statements[i] = m.dialect.Rewrite(statement)
	}
	return statements, err
}
