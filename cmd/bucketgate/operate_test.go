package main

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

func TestEachRoleDoesOnlyItsOwnWork(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.publish("sales", sales(100)...)
		for _, step := range []struct{ role, status, facts string }{{"loader", "loaded", "0"}, {"deliverer", "delivered", "100"}, {"cleaner", "deleted", "100"}} {
			s.set("ROLES=" + step.role)
			s.run("run", "--drain")
			s.expect("SELECT status FROM ctrl_bucket", step.status)
			s.expect("SELECT COUNT(*) FROM fact_sales", step.facts)
		}
	})
}

func TestRolesRunSideBySideInProcesses(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("BUCKET_SIZE=100", "BUCKET_MAX_AGE=200ms")
		var gateways []*process
		for _, role := range []string{"loader", "loader", "deliverer", "cleaner"} {
			s.set("ROLES=" + role)
			gateways = append(gateways, s.start("run")) // all at once, so that they race to create the tables
		}
		for _, gateway := range gateways {
			gateway.awaitPage("/readyz", http.StatusOK, "ready")
		}
		s.publish("sales", sales(1000)...)
		s.await("SELECT SUM(row_count) FROM ctrl_bucket WHERE status = 'deleted'", "1000")
		for _, gateway := range gateways {
			gateway.stop()
		}
		s.expectSalesOnce(1000)
	})
}

func TestRetainKeepsDeliveredBuckets(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("RETAIN=1h", "BUCKET_SIZE=50")
		s.publish("sales", sales(100)...)
		s.run("run", "--drain")
		s.start("clean").wait(0).expectOutput("dropped 0 buckets, kept 2")
		s.expectStaged("sales", 100)
		s.set("RETAIN=1ms")
		s.start("clean").wait(0).expectOutput("dropped 2 buckets, kept 0")
		s.expectStaged("sales", 0)
	})
}

func TestFaultMetricsEqualTheLedger(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("BUCKET_SIZE=7")
		s.publish("sales", append([]string{"{", "[]", "{}"}, sales(7)...)...)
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

func TestVerifyFindsALostFact(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.publish("sales", sales(10)...)
		s.run("run", "--drain")
		s.exec("DELETE FROM fact_sales WHERE txn_id = 4")
		s.start("verify").wait(1).expectOutput("MISMATCH", "fact_sales")
	})
}

func TestCommandsShareTheEmbeddedQueueWithAGateway(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("NATS_URL=", "BUCKET_SIZE=10")
	messages := sales(20)
	s.publish("sales", messages[:10]...)
	gateway := s.gateway()
	s.publish("sales", messages[10:]...)
	s.await("SELECT COUNT(DISTINCT txn_id) FROM fact_sales", "20")
	s.await("SELECT COUNT(*) FROM ctrl_gateway", "1")
	s.start("status").wait(0).expectOutput("0 waiting")
	s.run("check")
	s.run("run", "--drain")

	s.set("HTTP_ADDR=" + gateway.httpAddr())
	s.run("status", "--probe")
	s.start("run").wait(2).expectOutput("BUCKETGATE_HTTP_ADDR")
	gateway.stop()
}

func TestNoOutputHoldsAPassword(t *testing.T) {
	t.Parallel()
	const password = "swordfish"
	s := postgresSite(t)
	address, err := url.Parse(s.databaseURL)
	s.must(err)
	address.User = url.UserPassword("no_such_role", password)
	natsURL := startNATS(t, &server.Options{Username: "gate", Password: "another"})
	s.set("LOG_LEVEL=debug")
	working := s.settings

	expectHidden := func(text string) {
		t.Helper()
		if strings.Contains(text, password) {
			t.Errorf("the password is in:\n%s", text)
		}
	}
	for setting, value := range map[string]string{
		"DATABASE_URL": address.String(),
		"NATS_URL":     strings.Replace(natsURL, "//", "//gate:"+password+"@", 1),
	} {
		s.settings = working
		s.set(setting + "=" + value)
		for _, command := range []string{"run", "check", "status"} {
			p := s.start(command).wait(2)
			p.expectOutput("BUCKETGATE_" + strings.TrimSuffix(setting, "URL"))
			expectHidden(p.output())
		}
	}

	address.Host = newRelay(t, "").addr
	s.settings = working
	s.set("DATABASE_URL=" + address.String())
	gateway := s.start("run")
	expectHidden(gateway.awaitPage("/readyz", http.StatusServiceUnavailable, "reach the database"))
	expectHidden(gateway.awaitPage("/metrics", http.StatusOK, "bucketgate_database_up 0"))
	gateway.stop()
	expectHidden(gateway.output())
	expectHidden(s.start("verify").wait(1).output())
	expectHidden(s.start("schema", "plan").wait(0).output())
}
