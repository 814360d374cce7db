package factstore

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// indexTable lists the indexes that facts have been given. partition_name is empty for an index of the whole fact.
var indexTable = dialect.Table{
	Name: "ctrl_index", PrimaryKey: []string{"table_name", "index_name", "partition_name"},
	Columns: layout.Required(layout.Name, "table_name, index_name, partition_name"),
}

// factIndexes adds to a fact's own indexes the one through which a bucket's or a period's rows are found.
func factIndexes(d dialect.Dialect, t dialect.Table, spec schema.FactStorage, eventTime string) (indexes []dialect.FactIndex) {
	add := func(i dialect.FactIndex) {
		// The name follows from what is indexed, so the order of the list does not matter, and another kind of value gets another index.
		parts := []string{fmt.Sprint(i.Coarse)}
		for _, name := range i.Columns {
			kind := t.Columns[slices.Index(layout.Names(t.Columns), name)].Type.Kind
			parts = append(parts, name, value.Type{Kind: kind}.String())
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

// BuiltIndex is a row of ctrl_index.
type BuiltIndex struct{ Table, Index, Partition string }

// Name is the one in the database. A partition's is shortened, since the partition's own may be as long as any can be.
func (b BuiltIndex) Name() string {
	if b.Partition == "" {
		return b.Index
	}
	return "bg_" + shortHash(b.Table) + strings.TrimPrefix(b.Partition, b.Table) + strings.TrimPrefix(b.Index, "bg_"+b.Table)
}

func (b BuiltIndex) Record() string {
	return "INSERT INTO ctrl_index (table_name, index_name, partition_name) VALUES (" +
		dialect.List([]string{b.Table, b.Index, b.Partition}, dialect.Literal) + ")"
}

func (b BuiltIndex) Forget() string {
	return fmt.Sprintf("DELETE FROM ctrl_index WHERE table_name = %s AND index_name = %s AND partition_name = %s",
		dialect.Literal(b.Table), dialect.Literal(b.Index), dialect.Literal(b.Partition))
}

func forgetIndexes(ctx context.Context, tx *sqldb.Tx, fact string, p physicalPartition) error {
	return tx.Exec(ctx, "DELETE FROM ctrl_index WHERE table_name = ? AND partition_name = ?", fact, p.name)
}

// indexComplete gives the complete partitions the indexes that wait for that. A build holds up no query,
// and only those deliveries that have late rows for its partition. A shared one is indexed with its first complete period.
func (s *Storage) indexComplete(ctx context.Context, feed *control.Feed, done *Upkeep) error {
	for _, index := range s.Table.FactIndexes {
		if !index.Deferred {
			continue
		}
		const lacksIndex = `status = 'present' AND NOT EXISTS (SELECT 1 FROM ctrl_index i
			WHERE i.table_name = p.table_name AND i.partition_name = COALESCE(p.shared_name, p.partition_name) AND i.index_name = ?)`
		partitions, err := s.Complete(ctx, feed, s.CompleteAfter, lacksIndex, index.Name)
		if err != nil {
			return err
		}
		for _, p := range slices.CompactFunc(partitions, func(a, b Partition) bool { return a.physical.name == b.physical.name }) {
			built := BuiltIndex{Table: p.Fact, Index: index.Name, Partition: p.physical.name}
			err := s.changePartition(ctx, feed, p, lacksIndex, sqldb.Args{index.Name}, func(tx *sqldb.Tx) error {
				own := index
				own.Name = built.Name()
				create, err := tx.Dialect.Facts.CreateIndex(s.Table, built.Partition, own)
				if err != nil {
					return err
				}
				return tx.Bulk().ExecAll(ctx, append(create, built.Record()))
			})
			if err := done.note(&done.Indexed, "index", built.Partition, err); err != nil {
				return err
			}
		}
	}
	return nil
}
