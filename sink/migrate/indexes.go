package migrate

import (
	"context"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target/factstore"
)

// addIndexes makes the indexes that a fact lacks, and drops those of ours that it no longer has.
func (m *migration) addIndexes(ctx context.Context, feed *schema.Feed, t dialect.Table) (err error) {
	var built []factstore.BuiltIndex
	if m.catalog != nil && (t.ByTime != "" || len(t.FactIndexes) > 0) {
		built, err = sqldb.Collect(ctx, *m.catalog, "SELECT table_name, index_name, partition_name FROM ctrl_index WHERE table_name = ? ORDER BY 2, 3",
			sqldb.Args{t.Name}, func(b *factstore.BuiltIndex) []any { return []any{&b.Table, &b.Index, &b.Partition} })
	}
	for _, b := range built {
		if slices.ContainsFunc(t.FactIndexes, func(i dialect.FactIndex) bool { return i.Name == b.Index && i.Deferred == (b.Partition != "") }) {
			continue
		}
		// First of all, since SQLite cannot widen a column that is indexed.
		m.statements = slices.Concat(m.dialect.Facts.DropIndex(b.Name()), []string{b.Forget()}, m.statements)
	}
	for _, i := range t.FactIndexes {
		whole := factstore.BuiltIndex{Table: t.Name, Index: i.Name}
		// Asked of every index, since a column that is widened may outgrow one.
		create, cannot := m.dialect.Facts.CreateIndex(t, "", i)
		if create = append(create, whole.Record()); i.Deferred || slices.Contains(built, whole) {
			create = nil
		}
		m.add(feed, create, cannot)
	}
	return err
}
