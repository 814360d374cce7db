package sink

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// indexTable lists the indexes that facts have been given. partition_name is empty for an index of the whole fact.
var indexTable = dialect.Table{
	Name: "ctrl_index", PrimaryKey: []string{"table_name", "index_name", "partition_name"},
	Columns: required(nameType, "table_name, index_name, partition_name"),
}

// factIndexes adds to a fact's own indexes the one through which a bucket's or a period's rows are found.
func factIndexes(d dialect.Dialect, t dialect.Table, spec schema.FactStorage, eventTime string) (indexes []dialect.FactIndex) {
	add := func(i dialect.FactIndex) {
		// The name follows from what is indexed, so the order of the list does not matter, and another kind of value gets another index.
		parts := []string{fmt.Sprint(i.Coarse)}
		for _, name := range i.Columns {
			kind := t.Columns[slices.Index(namesOf(t.Columns), name)].Type.Kind
			parts = append(parts, name, schema.Type{Kind: kind}.String())
		}
		i.Name = "bg_" + t.Name + "_" + shortHash(parts...)
		if !slices.ContainsFunc(indexes, func(other dialect.FactIndex) bool { return slices.Equal(other.Columns, i.Columns) }) {
			indexes = append(indexes, i)
		}
	}
	for _, columns := range spec.Indexes {
		add(dialect.FactIndex{Columns: columns, Deferred: spec.IndexWhenComplete && d.Traits().IndexesPartitions})
	}
	switch {
	case spec.Partition == "":
		add(dialect.FactIndex{Columns: []string{dialect.BucketColumn}, Coarse: true})
	case !d.Traits().PartitionsFacts:
		add(dialect.FactIndex{Columns: []string{eventTime}})
	}
	return indexes
}

func shortHash(parts ...string) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(strings.Join(parts, "\x00"))))
}

// builtIndex is a row of ctrl_index.
type builtIndex struct{ table, index, partition string }

// name is the one in the database. A partition's is shortened, since the partition's own may be as long as any can be.
func (b builtIndex) name() string {
	if b.partition == "" {
		return b.index
	}
	return "bg_" + shortHash(b.table) + strings.TrimPrefix(b.partition, b.table) + strings.TrimPrefix(b.index, "bg_"+b.table)
}

func (b builtIndex) record() string {
	return "INSERT INTO ctrl_index (table_name, index_name, partition_name) VALUES (" +
		dialect.List([]string{b.table, b.index, b.partition}, dialect.Literal) + ")"
}

func (b builtIndex) forget() string {
	return fmt.Sprintf("DELETE FROM ctrl_index WHERE table_name = %s AND index_name = %s AND partition_name = %s",
		dialect.Literal(b.table), dialect.Literal(b.index), dialect.Literal(b.partition))
}

func forgetIndexes(ctx context.Context, tx *transaction, fact string, p physicalPartition) error {
	return tx.exec(ctx, "DELETE FROM ctrl_index WHERE table_name = ? AND partition_name = ?", fact, p.name)
}

// addIndexes makes the indexes that a fact lacks, and drops those of ours that it no longer has.
func (m *migration) addIndexes(ctx context.Context, feed *schema.Feed, t dialect.Table) (err error) {
	var built []builtIndex
	if m.catalog != nil && (t.ByTime != "" || len(t.FactIndexes) > 0) {
		built, err = collect(ctx, *m.catalog, "SELECT table_name, index_name, partition_name FROM ctrl_index WHERE table_name = ? ORDER BY 2, 3",
			args{t.Name}, func(b *builtIndex) []any { return []any{&b.table, &b.index, &b.partition} })
	}
	for _, b := range built {
		if slices.ContainsFunc(t.FactIndexes, func(i dialect.FactIndex) bool { return i.Name == b.index && i.Deferred == (b.partition != "") }) {
			continue
		}
		// First of all, since SQLite cannot widen a column that is indexed.
		m.statements = slices.Concat(m.dialect.DropIndex(b.name()), []string{b.forget()}, m.statements)
	}
	for _, i := range t.FactIndexes {
		whole := builtIndex{table: t.Name, index: i.Name}
		// Asked of every index, since a column that is widened may outgrow one.
		create, cannot := m.dialect.CreateIndex(t, "", i)
		if create = append(create, whole.record()); i.Deferred || slices.Contains(built, whole) {
			create = nil
		}
		m.add(feed, create, cannot)
	}
	return err
}

// indexComplete gives the complete partitions the indexes that wait for that. A build holds up no query,
// and only those deliveries that have late rows for its partition. A shared one is indexed with its first complete period.
func (s *factStorage) indexComplete(ctx context.Context, feed *Feed, done *Upkeep) error {
	for _, index := range s.table.FactIndexes {
		if !index.Deferred {
			continue
		}
		const lacksIndex = `status = 'present' AND NOT EXISTS (SELECT 1 FROM ctrl_index i
			WHERE i.table_name = p.table_name AND i.partition_name = COALESCE(p.shared_name, p.partition_name) AND i.index_name = ?)`
		partitions, err := s.complete(ctx, feed, s.CompleteAfter, lacksIndex, index.Name)
		if err != nil {
			return err
		}
		for _, p := range slices.CompactFunc(partitions, func(a, b Partition) bool { return a.physical.name == b.physical.name }) {
			built := builtIndex{table: p.fact, index: index.Name, partition: p.physical.name}
			err := s.changePartition(ctx, feed, p, lacksIndex, args{index.Name}, func(tx *transaction) error {
				own := index
				own.Name = built.name()
				create, err := tx.dialect.CreateIndex(s.table, built.partition, own)
				if err != nil {
					return err
				}
				return tx.bulk().execAll(ctx, append(create, built.record()))
			})
			if err := done.note(&done.Indexed, "index", built.partition, err); err != nil {
				return err
			}
		}
	}
	return nil
}
