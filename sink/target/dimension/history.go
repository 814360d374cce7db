package dimension

import (
	"context"
	"fmt"
	"slices"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// A history is derived from a log of events. The log keeps those that change nothing too, since a late event can
// make a change of them: north at 1 and at 3 is one version, until south at 2 makes it three.

// joinedAtColumn is the event time of the first fact that joined a version. Such a version is never removed.
const joinedAtColumn = "bg_joined_at"

var versionColumns = []dialect.Column{
	{Name: schema.ValidFromColumn, Type: layout.Timestamp, Meaning: layout.KeyPrefix + "the start of a version, with history: true"},
	{Name: schema.ValidToColumn, Type: layout.Timestamp},
	{Name: joinedAtColumn, Type: layout.Timestamp},
}

// deriveVersions derives anew the versions of the members that a bucket has logged or withdrawn events of.
func (dim *dimension) deriveVersions(ctx context.Context, tx *sqldb.Tx, bucket int64, withdrawn bool) error {
	if err := dim.fitVersions(ctx, tx, bucket); err != nil {
		return err
	}
	if err := dim.addVersions(ctx, tx, bucket); err != nil || !withdrawn {
		return err
	}
	return dim.clearUndescribed(ctx, tx, bucket)
}

// instant names the columns that events of one member and time share.
func (dim *dimension) instant() []string { return slices.Concat(dim.key, []string{asOfColumn}) }

// version names the columns that the log decides.
func (dim *dimension) version() []string {
	return slices.Concat(dim.state, []string{schema.ValidFromColumn, schema.ValidToColumn})
}

// touched is a table expression t for the keys that a bucket has events of, each with the time of its earliest.
func (dim *dimension) touched(bucket int64) string {
	return fmt.Sprintf("(SELECT %s, MIN(l.bg_as_of) AS bg_since FROM %s l WHERE l.%s IN (%d, %d) GROUP BY %[1]s) t",
		dim.list("l", dim.key), dim.dialect.Table(dim.log.Name), originColumn, bucket, -bucket)
}

// stored is a FROM clause for the rows o that a bucket's events can change.
func (dim *dimension) stored(bucket int64) string {
	return fmt.Sprintf("%s JOIN %s o ON %s AND (o.valid_to IS NULL OR o.valid_to >= t.bg_since)",
		dim.touched(bucket), dim.dialect.Table(dim.Name), dim.sameKey("o", "t"))
}

// timeline selects the winning events of each touched key, from the bucket's earliest on. The version that held just
// before stands in for all earlier events, so that the work does not grow with the log.
func (dim *dimension) timeline(bucket int64) string {
	said := slices.Concat(dim.key, dim.state)
	logged := dim.loggedSince(dim.touched(bucket))
	return fmt.Sprintf("SELECT %s, w.bg_as_of FROM (%s) w UNION ALL SELECT %s, o.valid_from FROM %s WHERE o.valid_from < t.bg_since",
		dim.list("w", said), dim.winners(logged, dim.instant()), dim.list("o", said), dim.stored(bucket))
}

// versions selects the versions that the timeline calls for: one from each event that changes the state.
func (dim *dimension) versions(bucket int64) string {
	inOrder := "OVER (PARTITION BY " + dim.list("e", dim.key) + " ORDER BY e.bg_as_of)"
	unchanged := "ROW_NUMBER() " + inOrder + " > 1"
	for _, name := range dim.state {
		value := "e." + dim.dialect.Quote(name)
		unchanged += " AND " + same(value, "LAG("+value+") "+inOrder)
	}
	return fmt.Sprintf(`SELECT %s, e.bg_as_of AS valid_from, LEAD(e.bg_as_of) %s AS valid_to
		FROM (SELECT e.*, CASE WHEN %s THEN 0 ELSE 1 END AS bg_changed FROM (%s) e) e WHERE e.bg_changed = 1`,
		dim.list("e", slices.Concat(dim.key, dim.state)), inOrder, unchanged, dim.timeline(bucket))
}

// paired selects each stored row's surrogate and start, with the version that holds at that start, and its place among
// that version's rows, from 1. A placeholder starts with the fact that it was made for. Rows and versions are sorted into
// one line, because a join on the range would try every pair; there, versions have the unknown member's surrogate.
func (dim *dimension) paired(bucket int64) string {
	said, key := slices.Concat(dim.key, dim.state), dim.list("e", dim.key)
	line := fmt.Sprintf(`SELECT o.%s AS bg_row, %s, COALESCE(o.valid_from, o.bg_joined_at) AS valid_from, o.valid_to, 0 AS bg_opens FROM %s
		UNION ALL SELECT %d, v.*, 1 FROM (%s) v`,
		dim.dialect.Quote(dim.Surrogate), dim.list("o", said), dim.stored(bucket), unknownMember, dim.versions(bucket))
	numbered := fmt.Sprintf("SELECT e.*, SUM(e.bg_opens) OVER (PARTITION BY %s ORDER BY e.valid_from, e.bg_opens DESC) AS bg_version FROM (%s) e", key, line)
	// Rows from before the first version go with it, behind its own.
	inVersion := "OVER (PARTITION BY " + key + ", COALESCE(NULLIF(e.bg_version, 0), 1) ORDER BY e.bg_opens DESC, e.bg_version DESC, e.valid_from)"
	ofVersion := dialect.List(append(dim.version(), "bg_opens"), func(name string) string {
		return fmt.Sprintf("FIRST_VALUE(e.%s) %s AS %[1]s", dim.dialect.Quote(name), inVersion)
	})
	return fmt.Sprintf(`SELECT * FROM (SELECT e.bg_row, e.valid_from AS bg_start, ROW_NUMBER() %s - 1 AS bg_place, %s FROM (%s) e) e
		WHERE e.bg_place > 0 AND e.bg_opens = 1`, inVersion, ofVersion, numbered)
}

// fitVersions makes each stored row the version that its start now falls in, so that surrogates keep their meaning.
// Where several rows fall in one version, because a change has lost a tie or was withdrawn, all but the earliest are
// left empty, and removed unless a fact has joined them.
func (dim *dimension) fitVersions(ctx context.Context, tx *sqldb.Tx, bucket int64) error {
	members, surrogate := dim.dialect.Table(dim.Name), dim.dialect.Quote(dim.Surrogate)
	fitted := fmt.Sprintf(`SELECT p.bg_row AS %s, %s, CASE WHEN p.bg_place = 1 THEN p.valid_from ELSE p.bg_start END AS valid_from,
		CASE WHEN p.bg_place = 1 THEN p.valid_to ELSE p.bg_start END AS valid_to FROM (%s) p`, surrogate, dim.list("p", dim.state), dim.paired(bucket))
	changed, err := dim.merge(ctx, tx, []string{dim.Surrogate}, dim.version(), fmt.Sprintf(
		"(%s) n JOIN %s o ON o.%[3]s = n.%[3]s WHERE CASE WHEN %[4]s THEN 0 ELSE 1 END = 1",
		fitted, members, surrogate, dim.each(dim.version(), same("n.%[1]s", "o.%[1]s"), " AND ")))
	if err != nil || changed == 0 {
		return err
	}
	return tx.Bulk().Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s IN (SELECT o.%[2]s FROM %s WHERE o.valid_to = o.valid_from AND o.bg_joined_at IS NULL)",
		members, surrogate, dim.stored(bucket)))
}

// addVersions adds the versions that no stored row has become. Sorting them ends the reading before the writing begins.
func (dim *dimension) addVersions(ctx context.Context, tx *sqldb.Tx, bucket int64) error {
	return dim.insert(ctx, tx, dim.Name, slices.Concat(dim.key, dim.version()), fmt.Sprintf(
		"(%s) n LEFT JOIN %s o ON %s AND o.valid_from = n.valid_from WHERE o.%s IS NULL ORDER BY n.valid_from",
		dim.versions(bucket), dim.dialect.Table(dim.Name), dim.sameKey("o", "n"), dim.dialect.Quote(dim.Surrogate)))
}

// clearUndescribed removes the versions of the members whose every event a bucket has withdrawn.
// Those that facts have joined stay, without attributes: the current one as a placeholder, and the others empty.
func (dim *dimension) clearUndescribed(ctx context.Context, tx *sqldb.Tx, bucket int64) error {
	d := dim.dialect
	members := d.Table(dim.Name)
	undescribed := fmt.Sprintf("%s IN (SELECT o.%[1]s FROM %s JOIN %s o ON %s WHERE NOT EXISTS (SELECT 1 FROM %s l WHERE %s AND l.%s > 0))",
		d.Quote(dim.Surrogate), dim.touched(bucket), members, dim.sameKey("o", "t"), d.Table(dim.log.Name), dim.sameKey("l", "t"), originColumn)
	return tx.Bulk().ExecAll(ctx, []string{
		fmt.Sprintf("DELETE FROM %s WHERE %s IS NULL AND %s", members, joinedAtColumn, undescribed),
		fmt.Sprintf(`UPDATE %s SET %s, valid_from = CASE WHEN valid_to IS NOT NULL THEN valid_from END,
			valid_to = CASE WHEN valid_to IS NOT NULL THEN valid_from END WHERE %s`, members, dim.each(dim.state, "%[1]s = NULL", ", "), undescribed),
	})
}

// same says that two values are equal, or both NULL. Otherwise it may be unknown, so it cannot be negated.
func same(a, b string) string {
	return fmt.Sprintf("(%[1]s = %[2]s OR %[1]s IS NULL AND %[2]s IS NULL)", a, b)
}

// Verify finds versions that overlap or leave a gap.
func (dim *dimension) Verify(ctx context.Context, r sqldb.Runner, _ int64) ([]string, error) {
	if !dim.History || !dim.Describes() { // the deliverer that makes the versions checks them
		return nil, nil
	}
	var broken int64
	err := r.One(ctx, fmt.Sprintf(`SELECT COUNT(*) FROM (SELECT s.valid_to, LEAD(s.valid_from) OVER (PARTITION BY %s ORDER BY s.valid_from) AS bg_next
		FROM %s s WHERE s.valid_to IS NULL OR s.valid_to <> s.valid_from) v WHERE CASE WHEN %s THEN 0 ELSE 1 END = 1`,
		dim.list("s", dim.key), dim.dialect.Table(dim.Name), same("v.valid_to", "v.bg_next")), nil, &broken)
	if err != nil || broken == 0 {
		return nil, err
	}
	return []string{fmt.Sprintf("%s has %d versions that do not end where the next begins", dim.Name, broken)}, nil
}
