package sink

import (
	"context"
	"errors"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// PlanEmpty returns the statements that give feeds their tables in an empty database. It connects to nothing.
// The URL may be empty; if it is not, its options count.
func PlanEmpty(ctx context.Context, database Database, url string, feeds []*schema.Feed) ([]string, error) {
	d, err := database.New(url)
	if err != nil {
		return nil, &SetupError{err}
	}
	statements, err := planEmpty(ctx, d, feeds)
	return append(statements, planSetups(d, pendingSetups(feeds, nil))...), err
}

func planEmpty(ctx context.Context, d dialect.Dialect, feeds []*schema.Feed) (_ []string, err error) {
	m := newMigration(d, nil)
	if m.statements, err = controlStatements(d); err != nil {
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
func (s *Store) Plan(ctx context.Context, feeds []*schema.Feed) ([]string, error) {
	statements, err := s.planTables(ctx, feeds)
	if err != nil {
		return nil, err
	}
	setups, err := s.pendingSetups(ctx, feeds)
	return append(statements, planSetups(s.dialect, setups)...), err
}

func (s *Store) planTables(ctx context.Context, feeds []*schema.Feed) ([]string, error) {
	m := newMigration(s.dialect, &s.read)
	switch err := s.Check(ctx); {
	case errors.Is(err, ErrNoTables):
		return planEmpty(ctx, s.dialect, feeds)
	case errors.Is(err, ErrOldFormat):
		if err := m.upgradeTables(ctx); err != nil {
			return nil, err
		}
	case err != nil:
		return nil, err
	}
	for _, feed := range feeds {
		current, err := s.currentFeed(ctx, s.read, feed.Name)
		if err == nil {
			err = errors.Join(m.checkFeed(ctx, current, feed), m.addFeed(ctx, feed))
		}
		if err != nil {
			return nil, err
		}
	}
	return m.script()
}

// script returns the statements as the database is sent them.
func (m *migration) script() ([]string, error) {
	statements, err := m.result()
	for i, statement := range statements {
		statements[i] = m.dialect.Rewrite(statement)
	}
	return statements, err
}
