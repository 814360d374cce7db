package sqlite

import (
	"context"
	"fmt"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

func (s sqlite) CreateIndex(t dialect.Table, _ string, i dialect.FactIndex) ([]string, error) {
	return []string{fmt.Sprintf("CREATE INDEX %s ON %s (%s)", s.Quote(i.Name), s.Table(t.Name), dialect.List(i.Columns, s.Quote))}, nil
}

func (s sqlite) DropIndex(name string) []string {
	return []string{"DROP INDEX IF EXISTS " + s.Quote(name)}
}

func (sqlite) DropFactPartition(_, _ string) []string { return nil }

func (sqlite) DetachedFacts(context.Context, dialect.Querier, string) ([]string, bool, error) {
	return nil, false, nil
}

func (sqlite) Splitter() dialect.Splitter { return nil }

func factWarnings(name string, fact *schema.Fact) (warnings []string) {
	if fact.Partition != "" {
		warnings = append(warnings, fmt.Sprintf("%s: facts are not partitioned on SQLite, so this one is a single table, "+
			"in which the rows of each %s stand in for a partition", name, fact.Partition))
	}
	if fact.Hash != nil {
		warnings = append(warnings, name+": SQLite has no hash partitions, so this fact is a single table, and stays one")
	}
	if fact.IndexWhenComplete {
		warnings = append(warnings, name+": SQLite cannot index one period at a time, so every delivery keeps the indexes up")
	}
	if fact.Keep > 0 {
		warnings = append(warnings, name+": SQLite has no partition to drop, so keep deletes a period's rows, and loading waits meanwhile")
	}
	return warnings
}
