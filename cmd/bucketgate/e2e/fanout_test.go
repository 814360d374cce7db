package e2e

import (
	"encoding/csv"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// exported returns the lines of the exported files, in the order of their names. It checks and removes each file's
// header.
func (s *site) exported() (lines []string, files int) {
	s.t.Helper()
	names := s.glob(s.dir, "exports/accounting/*.csv")
	for _, name := range names {
		records, err := csv.NewReader(strings.NewReader(s.read(name))).ReadAll()
		if s.must(err); strings.Join(records[0], ",") != "txn_id,terminal,ts,price" {
			s.t.Errorf("%s starts with %q", name, records[0])
		}
		for _, record := range records[1:] {
			lines = append(lines, strings.Join(record, ","))
		}
	}
	return lines, len(names)
}

// published returns the messages in the stream DOWNSTREAM, and checks that their ids are unique.
func (s *site) published() (bodies []string) {
	s.t.Helper()
	stream, err := s.js.Stream(s.t.Context(), "DOWNSTREAM")
	s.must(err)
	ids := map[string]bool{"": true}
	for seq := range stream.CachedInfo().State.LastSeq {
		m, err := stream.GetMsg(s.t.Context(), seq+1)
		s.must(err)
		id := m.Header.Get(jetstream.MsgIDHeader)
		if ids[id] {
			s.t.Errorf("message %d has the id %q", seq+1, id)
		}
		ids[id], bodies = true, append(bodies, string(m.Data))
	}
	return bodies
}

// expectSentOut checks that the files and the stream each have sales(count), once and in order.
func (s *site) expectSentOut(count int) {
	s.t.Helper()
	lines, _ := s.exported()
	bodies := s.published()
	if len(lines) != count || len(bodies) != count {
		s.t.Fatalf("%d rows were exported and %d published, want %d", len(lines), len(bodies), count)
	}
	for i := range count {
		if !strings.HasPrefix(lines[i], fmt.Sprintf("%d,T%d,", i+1, i%10)) || bodies[i] != fmt.Sprintf(`{"txn_id":%d,"price":"12.95"}`, i+1) {
			s.t.Fatalf("sale %d was exported as %s and published as %s", i+1, lines[i], bodies[i])
		}
	}
}

func TestFanout(t *testing.T) {
	onEachDatabase(t, func(s *site) { s.runFanout(s.testdata("feeds/fanout.yaml")) })
}

func TestFanoutSample(t *testing.T) {
	onEachDatabase(t, func(s *site) { s.runFanout(s.samples("feeds/fanout.yaml")[0]) })
}

func (s *site) runFanout(feed string) {
	s.set("FEEDS="+feed, "BUCKET_SIZE=100")
	s.start("check").wait(0).expectOutput("csv files in exports/accounting", "stream DOWNSTREAM does not exist yet")
	if _, err := os.Stat(filepath.Join(s.dir, "exports")); err == nil {
		s.t.Error("check has made the folder")
	}
	s.publish("fanout", append(sales(250), `{"txn_id":251,"terminal":"=cmd|x","ts":"2026-03-03T01:00:00+01:00","qty":7,"price":-0.5}`)...)
	s.run("run", "--drain")
	s.expect("SELECT COUNT(*), COUNT(DISTINCT txn_id) FROM fact_by_terminal", "251 251")
	s.expect("SELECT txn_id FROM large_sales", "251")
	s.expect("SELECT COUNT(*), COUNT(DISTINCT txn_id), (SELECT COUNT(*) FROM live_sales_day) FROM live_sales_hour", "251 251 0")
	if lines, files := s.exported(); files != 3 || len(lines) != 251 || lines[250] != "251,'=cmd|x,2026-03-03T00:00:00Z,-0.50" {
		s.t.Errorf("%d files have %d lines: %q", files, len(lines), lines[max(0, len(lines)-2):])
	}
	if bodies := s.published(); len(bodies) != 251 || bodies[250] != `{"txn_id":251,"price":"-0.50"}` {
		s.t.Errorf("%d messages were published: %q", len(bodies), bodies[max(0, len(bodies)-2):])
	}

	// A drain also moves rows to the next stage, once that is due.
	s.exec("UPDATE ctrl_realtime SET oldest_at = '2020-01-01 00:00:00' WHERE oldest_at IS NOT NULL")
	s.run("run", "--drain")
	s.expect("SELECT COUNT(*), (SELECT COUNT(*) FROM live_sales_hour) FROM live_sales_history", "251 251")
	s.run("verify")
}

func TestAReplayReplacesRowsAndFilesAndPublishesNothing(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("FEEDS="+s.testdata("feeds/fanout.yaml"), "BUCKET_SIZE=10", "ARCHIVE_DIR=archive")
	s.run("load", "fanout", s.write("sales.jsonl", strings.Join(sales(30), "\n")))
	s.start("retract", "2").wait(0).expectOutput("is removed from exports/accounting", "cannot be called back")
	s.expect("SELECT COUNT(*) FROM live_sales_hour", "20")
	s.amend(s.testdata("feeds/fanout.yaml"), "terminal: text(16)", "terminal: {type: text(16), from: qty}")
	s.run("replay", "2")
	s.expect("SELECT COUNT(*), COUNT(DISTINCT txn_id) FROM live_sales_hour", "30 30")
	if lines, files := s.exported(); files != 3 || len(lines) != 30 || !strings.HasPrefix(lines[10], "11,2,") || len(s.published()) != 30 {
		t.Errorf("%d messages were published, and %d files hold %q", len(s.published()), files, lines)
	}
	s.run("verify")
}

// watchViews queries every view until stop is called. Sales arrive in order, so each answer must be those from 1 up to
// a number that never falls.
func (s *site) watchViews() (stop func()) {
	var readers sync.WaitGroup
	stopped := make(chan struct{})
	for _, view := range []string{"live_sales_hour", "live_sales_day", "live_sales_history"} {
		readers.Go(func() {
			for seen := 0; ; {
				var rows, distinct, highest int
				err := s.db.QueryRowContext(s.t.Context(), "SELECT COUNT(*), COUNT(DISTINCT txn_id), COALESCE(MAX(txn_id), 0) FROM "+view).Scan(&rows, &distinct, &highest)
				if err != nil || rows != distinct || rows != highest || rows < seen {
					s.t.Errorf("%s has %d rows of %d sales up to %d, and had %d: %v", view, rows, distinct, highest, seen, err)
					return
				}
				select {
				case <-stopped:
					return
				case <-time.After(5 * time.Millisecond):
					seen = rows
				}
			}
		})
	}
	return func() {
		close(stopped)
		readers.Wait()
	}
}

func TestViewsFilesAndMessagesOutlastKillsAndANewColumn(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const rounds, size = 4, 100
		s.set("FEEDS="+s.testdata("feeds/fanout.yaml"), "BUCKET_SIZE=10", "ROLES=loader,cleaner")
		loader := s.gateway()
		defer s.watchViews()()
		s.set("ROLES=deliverer")
		deliverers, messages := []*process{s.gateway(), s.gateway()}, sales(rounds*size)
		for round := range rounds {
			s.publish("fanout", messages[round*size:(round+1)*size]...)
			s.await(fmt.Sprintf("SELECT COUNT(*) FROM live_sales_hour WHERE txn_id = %d", round*size+1), "1")
			deliverers[round%2].kill()
			if round == rounds/2 {
				s.await("SELECT COUNT(*) FROM live_sales_hour", strconv.Itoa((round+1)*size))
				loader.stop() // or it would give messages back at the change, and so out of order
				s.amend(s.testdata("feeds/fanout.yaml"), "[txn_id, price]\n", "[qty, txn_id, price]\n")
				s.set("ROLES=loader,cleaner")
				s.gateway()
				s.set("ROLES=deliverer")
			}
			deliverers[round%2] = s.gateway()
		}
		s.await("SELECT COUNT(*), COUNT(qty) FROM live_sales_history", fmt.Sprint(rounds*size, size))
		s.await("SELECT COUNT(*) FROM ctrl_bucket_deliverer WHERE status <> 'done'", "0")
		s.expectSentOut(rounds * size)
		s.run("verify")
	})
}

func TestAnAbsentReceiverHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.amend(s.testdata("feeds/fanout.yaml"), "{nats: {stream: FANOUT, subject: fanout}}", "{files: {path: '*.jsonl'}}")
	s.set("BUCKET_SIZE=50", "BUCKET_MAX_AGE=100ms", "DELIVERERS=1")
	receiver, messages := s.relayQueue(), sales(200)
	receiver.silenceAt("Nats-Msg-Id")
	gateway := s.gateway()
	s.write("1.jsonl", strings.Join(messages[:100], "\n")+"\n")
	s.eventually("the gateway waits for the receiver", receiver.isSilent)
	s.write("2.jsonl", strings.Join(messages[100:], "\n")+"\n")
	s.await("SELECT COUNT(*), (SELECT COUNT(*) FROM live_sales_hour) FROM fact_by_terminal", "200 200")

	receiver.cut()
	gateway.awaitPage("/readyz", http.StatusServiceUnavailable, "deliverer downstream")
	s.start("check").wait(1).expectOutput("FAILED", "NATS stream DOWNSTREAM")
	receiver.reconnect(t.Context())
	s.await("SELECT DISTINCT status FROM ctrl_bucket", "deleted")
	s.expectSentOut(200)
	s.expect("SELECT COUNT(*) FROM ctrl_reject", "0")
}

func TestLoadDeliversOutOfTheDatabase(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("FEEDS=" + s.testdata("feeds/fanout.yaml"))
	_, err := s.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "DOWNSTREAM", Subjects: []string{"downstream"}, MaxMsgSize: 20})
	s.must(err)
	file, obstacle := s.write("sales.jsonl", strings.Join(sales(30), "\n")), s.write("exports", "not a folder")
	s.start("check").wait(1).expectOutput("FAILED", "not a directory")
	s.start("load", "fanout", file).wait(1).expectOutput("to accounting: write exports/accounting/accounting_", "MaxMsgSize", "stay staged")

	_, err = s.js.UpdateStream(t.Context(), jetstream.StreamConfig{Name: "DOWNSTREAM", Subjects: []string{"downstream"}})
	s.must(errors.Join(err, os.Remove(obstacle)))
	s.run("load", "fanout", file)
	s.expectSentOut(30)

	s.amend(s.testdata("feeds/fanout.yaml"), "nats: {stream: DOWNSTREAM, subject: downstream}", "mq: {queue: OUT}")
	for _, command := range [][]string{{"check"}, {"run"}, {"load", "fanout", file}} {
		s.start(command...).wait(2).expectOutput("MQ queue OUT", "bucketgate-ibm")
	}
}

func TestOneFeedPublishesToAnotherThroughTheEmbeddedQueue(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("NATS_URL=")
	s.run("load", s.testdata("feeds/fanout.yaml"), s.write("sales.jsonl", strings.Join(sales(30), "\n")))
	s.useFeed(`{name: downstream, source: {nats: {stream: DOWNSTREAM, subject: downstream}}, format: json,
  columns: {id: {type: text(120), from: $header.Nats-Msg-Id}, price: "decimal(12,2)"}, dedupe: {key: [id], within: 24h},
  deliver: {received: {kind: fact, columns: [id, price]}}}`)
	s.run("run", "--drain")
	s.expect("SELECT COUNT(DISTINCT id), MIN(price) FROM received", "30 12.95")
	if ids := strings.Split(s.query("SELECT id FROM received"), ", "); !slices.ContainsFunc(ids, func(id string) bool { return strings.HasSuffix(id, "Z_0000000001_30") }) {
		t.Errorf("the ids are %q", ids)
	}
}
