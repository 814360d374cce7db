package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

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

func TestTheApplicationsURLIsASecret(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	const password = "s3cr3t-word"
	server, options, _ := strings.Cut(s.databaseURL, "?")
	missing := strings.Replace(server, "bucketgate_test_", "missing_", 1) + strings.TrimSuffix("?password="+password+"&"+options, "&")
	shop := "@" + newRelay(t, "").addr + "/shop"
	for _, url := range []string{missing, "postgres://app:" + password + "%zz" + shop, "mysql://app:" + password + shop} {
		s.useFeed(fmt.Sprintf(stockFeed, url))
		for _, args := range [][]string{{"check", "--json"}, {"capture", "install", "stock"}, {"run", "--drain"}} {
			output := s.start(args...).wait(2).output()
			if strings.Contains(output, password) || !strings.Contains(output, "table stock: ") {
				t.Errorf("%s must name the table, and not the password:\n%s", args, output)
			}
		}
	}
	s.expect("SELECT COUNT(*), COUNT(*) FILTER (WHERE definition LIKE '%"+password+"%') FROM ctrl_feed_version", "1 0")
}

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
	s.exec("ALTER TABLE terminal_hours ADD CHECK (current_setting(terminal) = '')") // its error quotes the value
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
