package e2e

import (
	"strings"
	"testing"
)

func TestADryRunShowsWhatTheReplayThenDoes(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const days = "deliver:\n  days: {kind: aggregate, every: day, measures: {takings: sum(amount)}}\n" +
			"  books: {kind: table, table: books, columns: {Paid: amount}, bucket_column: load_id}"
		const state = "SELECT (SELECT COUNT(*) FROM ctrl_feed_version), (SELECT COUNT(replayed_at) FROM ctrl_bucket)"
		expectDryRun := func(want ...string) {
			s.t.Helper()
			before := s.query(state)
			shown := strings.Join(strings.Fields(s.run("replay", "slips", "--all", "--dry-run")), " ")
			for _, line := range want {
				if !strings.Contains(shown, line) {
					s.t.Errorf("the dry run lacks %q: %s", line, shown)
				}
			}
			s.expect(state, before)
		}
		s.archived()
		s.exec(`CREATE TABLE books ("Paid" decimal(12,2), load_id bigint)`)
		s.useSlips("deliver:", days, "[terminal, seq], within", "[seq], within")
		s.sendSlips(slip("A", 1, "10.25"), slip("B", 1, "10.25"))
		s.sendSlips(slip("C", 1, "10.25"), slip("A", 1, "10.25"))
		expectDryRun("would replay 2 buckets", "fact_slip rows 1 1 0")

		s.useSlips("deliver:", days+"\n  fact_c: {kind: fact, filter: terminal == 'C', columns: [amount]}")
		expectDryRun("days rows 1 3 +2 sum of takings 10.25 30.75 +20.50",
			"books rows 1 3 +2 sum of Paid 10.25 30.75 +20.50",
			"fact_c rows 0 1 +1 sum of amount 0.00 10.25 +10.25",
			"fact_slip rows 1 3 +2 sum of seq 1 3 +2 sum of amount 10.25 30.75 +20.50")
		s.expect("SELECT COUNT(*) FROM fact_slip", "1")

		s.run("replay", "slips", "--all")
		expectDryRun("days rows 3 3 0 sum of takings 30.75 30.75 0.00", "fact_c rows 1 1 0", "fact_slip rows 3 3 0")
	})
}
