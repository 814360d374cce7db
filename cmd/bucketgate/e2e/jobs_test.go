package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// salesWith makes the site's feed the usual one, with more keys.
func (s *site) salesWith(keys string) {
	s.t.Helper()
	s.useFeed(s.salesFeed() + keys)
	s.set("BUCKET_MAX_AGE=50ms")
}

// pager is a webhook that records the notifications that it accepts.
type pager struct {
	mu       sync.Mutex
	down     bool
	accepted []string
}

func (p *pager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var n struct{ ID, Alert, State string }
	if err := json.NewDecoder(r.Body).Decode(&n); p.down || err != nil || r.Header.Get("Idempotency-Key") != n.ID {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	p.accepted = append(p.accepted, n.State+" "+n.Alert)
}

func (p *pager) setDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = down
}

func (p *pager) has(want ...string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Equal(p.accepted, want)
}

func TestNotificationsOutliveAnOutageAndARestartAndArriveOnce(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		receiver := &pager{down: true}
		server := httptest.NewServer(receiver)
		s.t.Cleanup(server.Close)
		s.set("NOTIFY_URL=" + server.URL + "/hooks/hush")
		s.salesWith(`
notify: {nats: {stream: ALERTS, subject: alerts}}
metrics:
  sold: {every: 50ms, sql: select count(*) from fact_sales, alerts: {three: value == 3}}
`)
		first := s.gateway()
		s.publish("sales", sales(3)...)
		first.awaitLog("a notification was not sent.*503")
		first.awaitPage("/readyz", http.StatusOK, "ready")
		s.await("SELECT COUNT(*) FROM ctrl_channel WHERE sent_no > 0", "2")
		first.stop()

		gateways := []*process{first, s.gateway(), s.gateway()}
		s.publish("sales", sales(1)...)
		s.await("SELECT COUNT(*) FROM ctrl_notification", "2")
		receiver.setDown(false)
		s.await("SELECT COUNT(*) FROM ctrl_channel WHERE sent_no = 2", "3")
		gateways[1].stop()
		gateways[2].stop()

		if !receiver.has("firing three", "resolved three") {
			s.t.Errorf("the webhook got %q", receiver.accepted)
		}
		logs := gateways[0].output() + gateways[1].output() + gateways[2].output()
		if fired, resolved := strings.Count(logs, "alert firing"), strings.Count(logs, "alert resolved"); fired != 1 || resolved != 1 {
			s.t.Errorf("the logs tell of %d firings and %d resolutions", fired, resolved)
		}
		if strings.Contains(logs+s.query("SELECT last_error FROM ctrl_channel"), "hush") {
			s.t.Error("the webhook's address is shown")
		}
		stream, err := s.js.Stream(s.t.Context(), "ALERTS")
		s.must(err)
		last, err := stream.GetLastMsgForSubject(s.t.Context(), "alerts")
		s.must(err)
		if last.Sequence != 2 || !strings.Contains(string(last.Data), `"state":"resolved"`) {
			s.t.Errorf("message %d of the stream is %s", last.Sequence, last.Data)
		}
	})
}

func TestEachTurnOfAJobHasItsEffectOnceThroughKills(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.salesWith(`
jobs:
  tally:
    every: 5ms
    setup: ["create table tally (first_half bigint, second_half bigint)", "insert into tally values (0, 0)"]
    sql: [update tally set first_half = first_half + 1, update tally set second_half = second_half + 1]
`)
		s.run("schema", "apply")
		s.expect("SELECT * FROM tally", "0 0")
		steady := s.gateway()
		for range 3 {
			victim := s.gateway()
			s.await(fmt.Sprintf("SELECT COUNT(*) FROM tally WHERE first_half > %s + 10", s.query("SELECT first_half FROM tally")), "1")
			victim.kill()
		}
		steady.kill()
		s.expect(`SELECT COUNT(*) FROM tally, ctrl_task WHERE first_half = run_count AND second_half = run_count
			AND run_count = (SELECT COUNT(*) FROM ctrl_run WHERE status = 'done')`, "1")
	})
}

func TestSQLThatFailsOrHangsStopsNothingElse(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.salesWith(`
jobs:
  misspelt: {every: 50ms, sql: delete from nowhere}
  unready: {every: 50ms, setup: create tabel t (n int), sql: delete from t}
  marked: {every: 50ms, sql: select $1 + 1 from nowhere}
  endless:
    every: 1h
    timeout: 200ms
    sql: with recursive n(i) as (select 1 union all select 1 from n) select count(*) from n
metrics:
  slow:
    every: 1h
    timeout: 200ms
    sql: with recursive n(i) as (select 1 union all select 1 from n) select count(*) from n
  writing: {every: 1h, sql: "with a as (select 1) delete from fact_sales where 1 = 0"}
  unbound: {every: 1h, sql: select count(*) from fact_sales where qty > $1}
  sold: {after: fact_sales, sql: select count(*) from fact_sales}
`)
		gateway := s.gateway()
		s.publish("sales", sales(20)...)
		s.await("SELECT MAX(metric_value) FROM ctrl_metric", "20")
		s.await("SELECT subject FROM ctrl_alert WHERE state = 'firing' ORDER BY subject", "endless, marked, misspelt, slow, unbound, unready, writing")
		s.await("SELECT COUNT(*) FROM ctrl_task WHERE name = 'misspelt' AND failure_count > 3", "1")
		s.expect("SELECT name FROM ctrl_task WHERE last_error LIKE '%ran past the timeout of 200ms' ORDER BY name", "endless, slow")
		s.expect("SELECT COUNT(*) FROM ctrl_notification", "7")
		gateway.awaitPage("/readyz", http.StatusOK, "ready")
		gateway.stop()
	})
}
