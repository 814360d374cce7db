package postgres

import (
	"fmt"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// Grants hands the partitioned tables over, because only its owner can attach a partition to a table.
func (p postgres) Grants(user string, tables []dialect.Table) ([]string, error) {
	statements := []string{fmt.Sprintf("GRANT USAGE, CREATE ON SCHEMA %s TO %s", p.schema(), p.Quote(user))}
	for _, t := range tables {
		form := "GRANT SELECT, INSERT, UPDATE, DELETE ON %s TO %s"
		if t.View {
			form = "GRANT SELECT ON %s TO %s"
		}
		if t.Partitioned() {
			form = "ALTER TABLE %s OWNER TO %s"
		}
		statements = append(statements, fmt.Sprintf(form, p.Table(t.Name), p.Quote(user)))
		for _, partition := range t.ByHash.Partitions(t.Name) {
			statements = append(statements, fmt.Sprintf(form, p.Table(partition.Name()), p.Quote(user)))
		}
	}
	return statements, nil
}

// schema spells where tables are made: the first of the URL's search_path, which is SQL already.
func (p postgres) schema() string {
	if p.config == nil || p.config.RuntimeParams["search_path"] == "" {
		return "public"
	}
	first, _, _ := strings.Cut(p.config.RuntimeParams["search_path"], ",")
	return first
}

// Advise leaves a note and no warning, since it cannot see the server's setting.
func (postgres) Advise(u dialect.Usage) (notes, warnings []string) {
	for _, d := range u.Feed.Deliverers {
		if d.Fact != nil && d.Fact.Partition == schema.Hour {
			notes = append(notes, d.Name+" gains 8,760 partitions a year, and a query of all of them, as verify's is, locks each: "+
				"raise max_locks_per_transaction by 100 for each year kept")
		}
	}
	return notes, nil
}
