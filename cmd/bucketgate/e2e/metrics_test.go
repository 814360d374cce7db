package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func TestFaultMetricsEqualTheLedger(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("BUCKET_SIZE=7")
		s.publish("sales", append([]string{"{", "7", "{}"}, sales(7)...)...)
		s.run("run", "--drain")
		s.expect("SELECT loaded_count, reject_count FROM ctrl_feed", "7 3")
		s.expect("SELECT (SELECT COUNT(*) FROM fact_sales), (SELECT COUNT(*) FROM ctrl_reject)", "7 3")

		_, metrics := s.gateway().get("/metrics") // a new process, which has counted nothing itself
		for _, line := range []string{
			`bucketgate_messages_total{feed="sales",outcome="loaded"} 7`,
			`bucketgate_messages_total{feed="sales",outcome="rejected"} 3`,
			`bucketgate_rows_total{feed="sales"} 7`,
			`bucketgate_deliverer_rows_total{deliverer="fact_sales",feed="sales"} 7`,
			`bucketgate_queue_waiting_messages{feed="sales"} 0`,
			`bucketgate_buckets{feed="sales",status="loaded"} 0`,
			`# TYPE go_goroutines gauge`,
		} {
			if !strings.Contains(metrics, line+"\n") {
				s.t.Errorf("/metrics lacks %s", line)
			}
		}
	})
}

func TestCountersDoNotFallWhenMessagesAreReplayedOrRetracted(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.publish("sales", `{"txn_id":1,"ts":"2026-03-01T12:00:00Z","qty":3000000000}`, "{")
	s.run("run", "--drain")
	s.useEditedSales("qty: int", "qty: bigint")
	s.run("rejects", "replay", "sales")
	s.expect("SELECT loaded_count, reject_count FROM ctrl_feed", "1 1")
	s.run("retract", "2")
	if log := s.run("buckets", "--status", "retracted"); !strings.Contains(log, "\n2 ") {
		t.Errorf("the retracted buckets are:\n%s", log)
	}
	gateway := s.gateway()
	for _, line := range []string{
		`messages_total{feed="sales",outcome="rejected"} 3`, `messages_total{feed="sales",outcome="loaded"} 1`, `rejects{feed="sales"} 1`,
		`deliverer_rows_total{deliverer="fact_sales",feed="sales"} 1`,
	} {
		gateway.awaitPage("/metrics", http.StatusOK, "bucketgate_"+line+"\n")
	}
}

func TestAFeedsOwnMetricsReachPrometheus(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useEditedSales("\ndeliver:", watchedSales)
	s.set("BUCKET_SIZE=40")
	gateway := s.gateway()
	s.publish("sales", sales(40)...)
	for _, line := range []string{
		`metric{feed="sales",label="T7",metric="sales_by_terminal"} 4`, `alerts_firing{alert="busy_terminal",feed="sales"} 10`,
		`job_runs_total{feed="sales",job_name="tidy"} 1`,
	} {
		gateway.awaitPage("/metrics", http.StatusOK, "bucketgate_"+line+"\n")
	}
	s.awaitStatus(0, "alert busy_terminal fires", "sales_by_terminal (after fact_sales): T0 4", "tidy")
}
