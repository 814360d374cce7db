package sqlite

import (
	"errors"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

func (sqlite) Grants(string, []dialect.Table) ([]string, error) {
	return nil, errors.New("SQLite has no users; let the gateway write to the database's file and its folder")
}

func (sqlite) Advise(u dialect.Usage) (notes, warnings []string) {
	for _, d := range u.Feed.Deliverers {
		if d.Fact != nil && d.Fact.Partition != "" {
			warnings = append(warnings, d.Name+": facts are not partitioned on SQLite, so this one is a single table")
		}
	}
	return nil, warnings
}
