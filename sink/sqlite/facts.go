package sqlite

import (
	"context"
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

func (s sqlite) CreateIndex(t dialect.Table, _ string, i dialect.FactIndex) ([]string, error) {
	return []string{fmt.Sprintf("CREATE INDEX %s ON %s (%s)", s.Quote(i.Name), s.Table(t.Name), dialect.List(i.Columns, s.Quote))}, nil
}

func (s sqlite) DropIndex(name string) []string {
	return []string{"DROP INDEX IF EXISTS " + s.Quote(name)}
}

func (sqlite) AddFactPartition(_, _ string, _, _ time.Time) []string { return nil }

func (sqlite) DropFactPartition(_, _ string) []string { return nil }

func (sqlite) DetachedFacts(context.Context, dialect.Querier, string) ([]string, bool, error) {
	return nil, false, nil
}

func (sqlite) Splitter() dialect.Splitter { return nil }
