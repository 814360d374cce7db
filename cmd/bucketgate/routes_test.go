package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var guardedPaths = []string{"/", "/main.js", "/api/status", "/api/buckets", "/api/forecast", "/metrics"}

func TestATokenGuardsAllButTheProbes(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("HTTP_TOKEN=sesame")
	gateway := s.gateway()
	addr := gateway.httpAddr()
	for _, path := range guardedPaths {
		for token, want := range map[string]int{"": http.StatusUnauthorized, "barley": http.StatusUnauthorized, "sesame": http.StatusOK} {
			status, header, _ := s.fetch(addr, path, "Authorization", "Bearer "+token)
			if policy := header.Get("Content-Security-Policy"); status != want || !strings.HasPrefix(policy, "default-src 'none'") {
				t.Errorf("%s with the token %q answers %d under the policy %q", path, token, status, policy)
			}
		}
	}
	s.set("HTTP_ADDR=" + addr)
	s.run("status", "--probe")
	if gateway.stop(); strings.Contains(gateway.output(), "sesame") {
		t.Error("the token is in the log")
	}
}

func TestWithoutATokenWhatMessagesHeldStaysOnThisMachine(t *testing.T) {
	t.Parallel()
	const secret = "4111x1111"
	s := postgresSite(t)
	s.useEditedSales("\ndeliver:", "\njobs:\n  parse: {every: 1s, sql: select cast(terminal as int) from dim_terminal where terminal_key > 0}\ndeliver:")
	s.set("BUCKET_SIZE=1")
	gateway := s.gateway()
	s.exec("ALTER TABLE terminal_hours ADD CHECK (CAST(terminal AS int) > 0)") // its error quotes the value
	s.publish("sales", `{"txn_id":"`+secret+`"}`, `{"txn_id":1,"ts":"2026-03-01T12:00:00Z","terminal":"`+secret+`","`+secret+`":1}`)
	gateway.awaitPage("/readyz", http.StatusServiceUnavailable, secret)
	for _, place := range []string{`"payload":"{`, `"reason":"`, `"last_error":"`, `"field":"` + secret, `"kind":"job-failing"`, `"state":"firing"`} {
		gateway.awaitPage("/api/status", http.StatusOK, place)
	}
	for _, header := range [][]string{{"Host", "status.example"}, {"X-Forwarded-For", "192.0.2.7"}} {
		for _, path := range append(guardedPaths, "/readyz") {
			_, _, body := s.fetch(gateway.httpAddr(), path, header...)
			if strings.Contains(body, secret) {
				t.Errorf("%s with %v shows a message:\n%s", path, header, body)
			}
			if path == "/api/status" && (!strings.Contains(body, "terminal_hours fails on bucket 1") || !strings.Contains(body, `"withheld":true`)) {
				t.Errorf("%s with %v does not say what is wrong:\n%s", path, header, body)
			}
		}
	}
}

func TestTheCommandsAndTheRoutesAgree(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("BUCKET_SIZE=5")
	s.publish("sales", append([]string{"{"}, sales(10)...)...)
	s.run("run", "--drain")
	gateway := s.gateway()
	route := func(into any, path string) {
		t.Helper()
		s.must(json.Unmarshal([]byte(gateway.awaitPage(path, http.StatusOK, "sales")), into))
	}
	var printed, served struct{ Feeds []map[string]any }
	s.report(&printed, "status")
	route(&served, "/api/status?feed=sales")
	for _, key := range []string{"healthy", "problems", "queue", "ledger", "deliverers", "newest_buckets", "newest_rejects"} {
		if diff := cmp.Diff(printed.Feeds[0][key], served.Feeds[0][key]); diff != "" || served.Feeds[0][key] == nil {
			t.Errorf("%s is missing, or differs (-printed +served):\n%s", key, diff)
		}
	}
	var found, fetched []any
	s.report(&found, "buckets", "sales", "--message", "7", "--status", "deleted", "--since", "1h")
	route(&fetched, "/api/buckets?feed=sales&message=7&status=deleted&since=1h")
	if diff := cmp.Diff(found, fetched); diff != "" || len(found) != 1 {
		t.Errorf("found %d buckets (-printed +served):\n%s", len(found), diff)
	}
	gateway.awaitPage("/api/buckets?since=yesterday", http.StatusBadRequest, "is no time")
	gateway.awaitPage("/api/buckets?limit=0", http.StatusBadRequest, "limit")
	gateway.awaitPage("/api/status?feed=sale", http.StatusNotFound, "no feed named")
}

func TestBucketsAreFilteredAndFound(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("BUCKET_SIZE=5")
		s.publish("sales", sales(10)...)
		s.run("run", "--drain")
		s.set("ROLES=loader")
		s.publish("sales", sales(12)[10:]...)
		s.run("run", "--drain")
		s.write("day.jsonl", strings.Join(sales(19)[12:], "\n"))
		expect := func(want string, args ...string) {
			s.t.Helper()
			var buckets []struct {
				ID int `json:"bucket_id"`
			}
			s.report(&buckets, append([]string{"buckets", "sales"}, args...)...)
			if got := fmt.Sprint(buckets); got != want {
				s.t.Errorf("%v gives %s, want %s", args, got, want)
			}
		}
		expect("[{3}]", "--status", "loaded,delivering")
		expect("[]", "--until", "1h")
		expect("[{1} {2} {3}]", "--since", "2020-01-01")
		expect("[{2}]", "--message", "6")
		s.set("ROLES=")
		s.run("load", "sales", "day.jsonl")
		expect("[{2}]", "--message", "SALES#6")
		expect("[{5}]", "--message", "day.jsonl#6")
		s.start("buckets", "sales", "--message", "13").wait(1).expectOutput("may still be queued")
		s.start("buckets", "--message", "1").wait(2).expectOutput("one feed")
		s.start("buckets", "--status", "done").wait(2).expectOutput("delivered")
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

func TestAGatewayThatTheDatabaseRefusesSaysWhoseFaultThatIs(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.set("BUCKET_SIZE=1")
	gateway := s.gateway()
	// It can store neither a bucket, nor the news of that.
	s.exec("ALTER TABLE ctrl_bucket ADD CONSTRAINT no_room CHECK (message_count IS NULL); ALTER TABLE ctrl_gateway ADD CHECK (problem = '')")
	s.publish("sales", sales(1)...)
	gateway.awaitPage("/api/status", http.StatusOK, "no_room")
	gateway.awaitPage("/api/status", http.StatusOK, `"kind":"gateway-failing","party":"database"`)
	gateway.awaitPage("/metrics", http.StatusOK, `bucketgate_findings{feed="sales",kind="gateway-failing"} 1`)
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
