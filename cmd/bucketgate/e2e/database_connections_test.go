package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// useNumberedFeeds gives later commands a folder of feeds, each a format with its number for %[1]d.
func (s *site) useNumberedFeeds(count int, format string) {
	s.t.Helper()
	folder := filepath.Join(s.dir, "many")
	s.must(os.Mkdir(folder, 0o750))
	for n := range count {
		s.write(fmt.Sprintf("many/f%d.yaml", n), fmt.Sprintf(format, n))
	}
	s.set("FEEDS=" + folder)
}

// expectSessions checks how many sessions a PostgreSQL database has ever had, including the test's own. A pool within
// its limit never needs to open more.
func (s *site) expectSessions(most int) {
	s.t.Helper()
	s.await("SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'bucketgate'", "0")
	sessions, err := strconv.Atoi(s.query("SELECT sessions FROM pg_stat_database WHERE datname = current_database()"))
	s.must(err)
	if sessions > most {
		s.t.Errorf("the database has had %d sessions, want at most %d", sessions, most)
	}
}

const numberedFeed = `
name: f%[1]d
source: {nats: {stream: F%[1]d, subject: f%[1]d}}
format: json
columns: {txn_id: bigint}
deliver: {fact_%[1]d: {kind: fact, columns: [txn_id]}}
`

func TestAHundredIdleFeedsShareABoundedPool(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.useNumberedFeeds(100, numberedFeed)
	s.set("CLEAN_INTERVAL=")
	gateway := s.gateway()
	s.await("SELECT (SELECT COUNT(*) FROM ctrl_gateway), (SELECT COUNT(DISTINCT feed) FROM ctrl_sequence)", "100 100")
	gateway.kill()
	s.expectSessions(24 + 1)
}

func TestCapturedTablesOfOneDatabaseShareAPool(t *testing.T) {
	t.Parallel()
	const feeds = 12
	s := postgresSite(t)
	app := s.application("SELECT 1")
	s.useNumberedFeeds(feeds, `
name: f%[1]d
source: {table: {url: "`+app.databaseURL+`", name: t%[1]d}}
columns: {id: bigint}
deliver: {fact_%[1]d: {kind: fact, columns: [id]}}`)
	for n := range feeds {
		app.exec(fmt.Sprintf("CREATE TABLE t%d (id bigint PRIMARY KEY)", n))
		s.run("capture", "install", fmt.Sprintf("f%d", n))
		app.exec(fmt.Sprintf("INSERT INTO t%d VALUES (1)", n))
	}
	s.set("DATABASE_CONNECTIONS=9", "BUCKET_MAX_AGE=100ms")
	gateway := s.gateway()
	s.await("SELECT SUM(row_count) FROM ctrl_deliverer", fmt.Sprint(feeds))
	open, err := strconv.Atoi(app.query("SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'bucketgate'"))
	s.must(err)
	if open > 9 {
		t.Errorf("the gateway has %d connections to the application's database, want at most 9", open)
	}
	gateway.stop()
}

// The jobs outnumber the connections, and never end. The loaders outnumber them too, and each waits for the one before.
func TestEndlessJobsStarveNoOtherWork(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	feed := s.salesFeed() + "jobs:\n"
	for n := range 12 {
		feed += fmt.Sprintf("  job_%d: {every: 1h, sql: 'select pg_sleep(600)'}\n", n)
	}
	s.useFeed(feed)
	s.set("DATABASE_CONNECTIONS=10", "LOADERS=16", "DELIVERERS=16", "BUCKET_SIZE=10")
	gateway := s.gateway()
	s.await("SELECT COUNT(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'", s.truth())
	s.publish("sales", sales(400)...)
	s.await("SELECT SUM(sales) FROM terminal_hours", "400")
	s.await("SELECT COUNT(*) FROM ctrl_gateway WHERE seen_at > '"+s.query("SELECT clock_timestamp()::text")+"'", "1")
	gateway.awaitPage("/api/status", http.StatusOK, `"messages":400`)
	s.expect("SELECT COUNT(*) <= 10 FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'bucketgate'", s.truth())
	gateway.kill()
}
