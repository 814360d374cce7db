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
		if d.Fact != nil {
			warnings = append(warnings, factWarnings(d.Name, d.Fact)...)
		}
	}
	return nil, warnings
}
