package main

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/bucketgate/bucketgate/scripts/internal/pos"
)

func sqliteSite(t *testing.T) *site {
	t.Helper()
	s := &site{options: &options{scenario: scenario{setup: embedded}}, dir: t.TempDir()}
	var err error
	s.db, err = sql.Open("sqlite", s.path("warehouse.db"))
	must(t, err)
	t.Cleanup(func() { _ = s.db.Close() })
	_, err = s.db.ExecContext(t.Context(), "CREATE TABLE counter AS SELECT 5 AS n")
	must(t, err)
	return s
}

func TestAWatchFindsACountThatFalls(t *testing.T) {
	s := sqliteSite(t)
	err := s.watch(t.Context(), "SELECT 1", "UPDATE counter SET n = n - 1 RETURNING n")
	if err == nil || !strings.Contains(err.Error(), "fell from 4 to 3") {
		t.Errorf("a falling count gave %v", err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 4*pollInterval)
	defer cancel()
	if err := s.watch(brief, "SELECT n FROM nowhere"); !errors.Is(err, errMissed) {
		t.Errorf("a watch that saw nothing gave %v", err)
	}
}

func TestSQLiteGoesBackToItsCopy(t *testing.T) {
	s, ctx := sqliteSite(t), t.Context()
	must(t, s.copyDatabase(ctx))
	_, err := s.db.ExecContext(ctx, "UPDATE counter SET n = 6")
	must(t, err)
	if s.expect(ctx, "after the copy", "SELECT n FROM counter", 5) == nil {
		t.Error("a wrong number passed")
	}
	must(t, s.restoreDatabase(ctx))
	must(t, s.expect(ctx, "after the restore", "SELECT n FROM counter", 5))
}

func TestEachWideningTakesInItsBacklogAndNothingForeign(t *testing.T) {
	f := &feed{name: sharedQueue, sharing: sharing{widthMax: 3, withholding: true}}
	var earlier []string
	for f.width < f.widthMax {
		withheld, _ := f.address(0)
		ordinary, _ := f.address(1)
		foreign, _ := f.address(-1)
		if server.SubjectMatchesFilter(withheld, f.filter()) || !server.SubjectMatchesFilter(ordinary, f.filter()) {
			t.Errorf("%s must take %s, and not yet %s", f.filter(), ordinary, withheld)
		}
		f.width++
		earlier = append(earlier, withheld, ordinary)
		leftOut := func(subject string) bool { return !server.SubjectMatchesFilter(subject, f.filter()) }
		if slices.ContainsFunc(earlier, leftOut) || !leftOut(foreign) {
			t.Errorf("%s must take all of %s, and not %s", f.filter(), earlier, foreign)
		}
	}
}

func TestAPartitionHasItsStatedRows(t *testing.T) {
	f, rows := testFeed(kept, 0), 0
	for message := range 3 * salesPerPartition {
		if sale := saleOf(message); !f.isRejected(sale) && f.eventTime(pos.SaleAt(sale)).Hour() == 1 {
			rows++
		}
	}
	if rows != rowsPerPartition {
		t.Errorf("%d rows, want %d", rows, rowsPerPartition)
	}
}
