package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/bucketgate/bucketgate/schema"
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
		// New rows fill the room that retractions leave. One span for each range of pages would soon cover every bucket.
		form = "CREATE INDEX %s ON %s USING brin (%s int8_minmax_multi_ops) WITH (autosummarize = on)"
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

// CreateHalves gives each half a check from which PostgreSQL can tell that the partition's own constraint holds.
// For that the two must be the same once simplified, and the partition's calls its function with no collation.
// So a text goes through a CASE whose dead branches have collations that conflict, which leaves it with none.
func (p postgres) CreateHalves(part dialect.HashPartition) (statements []string) {
	key := p.Quote(part.Column.Name)
	if part.Column.Type.Kind == schema.Text {
		c, posix := p.collatedTypes(part)
		statements = []string{"CREATE DOMAIN " + c + ` AS varchar COLLATE "C"`, "CREATE DOMAIN " + posix + ` AS varchar COLLATE "POSIX"`}
		key = fmt.Sprintf("CASE WHEN true THEN %s WHEN false THEN NULL::%s ELSE NULL::%s END", key, c, posix)
	}
	for _, half := range part.Halves() {
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (LIKE %s INCLUDING ALL, CONSTRAINT %s CHECK (%s))",
			p.Table(half.Name()), p.Table(part.Name()), halfCheck, p.satisfies(half, key)))
	}
	return statements
}

// collatedTypes last only as long as the transaction of a split.
func (p postgres) collatedTypes(part dialect.HashPartition) (c, posix string) {
	return p.Quote("bg_c_" + part.Table), p.Quote("bg_posix_" + part.Table)
}

func (p postgres) Holds(part dialect.HashPartition) string {
	return p.satisfies(part, p.Quote(part.Column.Name))
}

func (p postgres) satisfies(part dialect.HashPartition, key string) string {
	return fmt.Sprintf("satisfies_hash_partition(%s::regclass::oid, %d, %d, %s)", dialect.Literal(p.Table(part.Table)), part.Modulus, part.Remainder, key)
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
	if part.Column.Type.Kind == schema.Text {
		c, posix := p.collatedTypes(part)
		statements = append(statements, "DROP DOMAIN "+c+", "+posix)
	}
	return statements
}
