package e2e

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// salesAt returns a sale for each time, numbered from first.
func salesAt(first int, times ...time.Time) []string {
	messages := make([]string, len(times))
	for i, at := range times {
		messages[i] = fmt.Sprintf(`{"txn_id":%d,"terminal":"T1","ts":%q,"qty":2}`, first+i, at.UTC().Format(time.RFC3339))
	}
	return messages
}

// expectAtMost checks a query of one number.
func (s *site) expectAtMost(query string, most int) {
	s.t.Helper()
	got, err := strconv.Atoi(s.query(query))
	s.must(err)
	if got > most {
		s.t.Fatalf("%s: got %d, want at most %d", query, got, most)
	}
}

const factPartitions = "SELECT COUNT(*) FROM pg_inherits WHERE inhparent = 'fact_sales'::regclass"

func TestJunkDatesLeaveAFactReadable(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const count = 8000
		s.storeSales("partition: day", "indexes: [txn_id]")
		s.archived()
		junk := make([]time.Time, count)
		for i, n := range rand.New(rand.NewPCG(1, 2)).Perm(count) { //nolint:gosec // the same order in every run
			junk[i] = time.Date(2, time.January, 1+450*n, 12, 0, 0, 0, time.UTC)
		}
		s.publish("sales", salesAt(1, junk...)...)
		s.run("run", "--drain")
		s.expectAtMost("SELECT COUNT(*) FROM ctrl_partition", 200)
		s.expectSalesOnce(count)

		now := time.Now().UTC()
		s.publish("sales", salesAt(count+1, now)...)
		s.run("run", "--drain")
		s.expect("SELECT COUNT(*) FROM ctrl_partition WHERE partition_name = 'fact_sales_"+now.Format("20060102")+"'", "1")
		s.run("retract", "1")
		s.run("verify")
		s.run("replay", "1")
		s.expectSalesOnce(count + 1)
	})
}

// The history ends two months ago, so all of it is past the fact's keep.
func TestYearsOfHoursLoadInAnyOrder(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const count = 8000
		s.storeSales("partition: hour", "keep: 1d", "backup: {every: 100ms}")
		last := time.Now().AddDate(0, -2, 0)
		hours := make([]time.Time, count)
		for i, n := range rand.New(rand.NewPCG(1, 2)).Perm(count) { //nolint:gosec // the same order in every run
			hours[i] = last.Add(time.Duration(-3*n) * time.Hour)
		}
		s.set("ROLES=loader,deliverer")
		s.publish("sales", salesAt(1, hours...)...)
		s.run("run", "--drain")
		s.expectAtMost("SELECT COUNT(*) FROM ctrl_partition", 40)
		if s.isPostgres() {
			s.expectAtMost(factPartitions, 40)
		}
		s.expectSalesOnce(count)

		s.set("ROLES=")
		s.run("run", "--drain")
		s.expect("SELECT COUNT(*) FROM fact_sales", "0")
		s.run("verify")
		for _, file := range s.glob(s.dir, "saved", "sales", "*.backup") {
			s.run("restore", strings.TrimSuffix(filepath.Base(file), ".backup"))
		}
		s.expectSalesOnce(count)
	})
}
