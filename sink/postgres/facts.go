package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// halfCheck is the constraint that spares the attaching of a half a scan, during which queries would wait.
const halfCheck = "bg_half"

func (p postgres) CreateIndex(t dialect.Table, partition string, i dialect.FactIndex) ([]string, error) {
	key := dialect.Table{Name: "an index of " + t.Name, Unique: i.Columns}
	key.Columns = slices.DeleteFunc(slices.Clone(t.Columns), func(c dialect.Column) bool { return !slices.Contains(i.Columns, c.Name) })
	if err := p.Overflow(key, func(column int) int { return utf8.UTFMax * key.Columns[column].Type.Length }); err != nil {
		return nil, fmt.Errorf("%w; index fewer or shorter text columns: a character counts as 4 bytes", err)
	}
	form := "CREATE INDEX %s ON %s (%s)"
	if i.Coarse {
		form = "CREATE INDEX %s ON %s USING brin (%s) WITH (autosummarize = on)"
	}
	return []string{fmt.Sprintf(form, p.Quote(i.Name), p.Table(cmp.Or(partition, t.Name)), dialect.List(i.Columns, p.Quote))}, nil
}

func (p postgres) DropIndex(name string) []string {
	return []string{"DROP INDEX IF EXISTS " + p.Quote(name)}
}

func (p postgres) DropFactPartition(_, partition string) []string {
	return []string{"DROP TABLE " + p.Table(partition)}
}

func (postgres) DetachedFacts(context.Context, dialect.Querier, string) ([]string, bool, error) {
	return nil, false, nil
}

func (p postgres) createHashPartitions(t dialect.Table) (statements []string) {
	for _, part := range t.ByHash.Partitions(t.Name) {
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s PARTITION OF %s %s", p.Table(part.Name()), p.Table(t.Name), hashBound(part)))
	}
	return statements
}

func hashBound(part dialect.HashPartition) string {
	return fmt.Sprintf("FOR VALUES WITH (MODULUS %d, REMAINDER %d)", part.Modulus, part.Remainder)
}

func (p postgres) Splitter() dialect.Splitter { return p }

func (p postgres) LockSplits(table string) []string {
	return []string{"LOCK TABLE ONLY " + p.Table(table) + " IN SHARE UPDATE EXCLUSIVE MODE"}
}

func (p postgres) LockForInsert(table string) []string {
	return []string{"LOCK TABLE " + p.Table(table) + " IN ROW EXCLUSIVE MODE"}
}

func (p postgres) CreateHalves(part dialect.HashPartition) (statements []string) {
	for _, half := range part.Halves() {
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (LIKE %s INCLUDING ALL, CONSTRAINT %s CHECK (%s))",
			p.Table(half.Name()), p.Table(part.Name()), halfCheck, p.Holds(half)))
	}
	return statements
}

// Holds is spelt as PostgreSQL spells the partition's own constraint, so that it sees that the one implies the other.
func (p postgres) Holds(part dialect.HashPartition) string {
	return fmt.Sprintf("satisfies_hash_partition(%s::regclass::oid, %d, %d, %s)",
		dialect.Literal(p.Table(part.Table)), part.Modulus, part.Remainder, p.Quote(part.Column))
}

func (postgres) RowVersion() string { return "xmin::text::bigint" }

func (p postgres) LockWriters(part dialect.HashPartition) []string {
	return []string{"LOCK TABLE " + p.Table(part.Name()) + " IN SHARE MODE"}
}

// Exchange locks the parent before the child, as queries do.
func (p postgres) Exchange(part dialect.HashPartition, wait time.Duration) []string {
	statements := []string{
		fmt.Sprintf("SET LOCAL lock_timeout = %d", wait.Milliseconds()),
		"LOCK TABLE ONLY " + p.Table(part.Table) + " IN ACCESS EXCLUSIVE MODE",
		"DROP TABLE " + p.Table(part.Name()),
	}
	for _, half := range part.Halves() {
		statements = append(statements,
			fmt.Sprintf("ALTER TABLE %s ATTACH PARTITION %s %s", p.Table(part.Table), p.Table(half.Name()), hashBound(half)),
			fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT %s", p.Table(half.Name()), halfCheck))
	}
	return statements
}
