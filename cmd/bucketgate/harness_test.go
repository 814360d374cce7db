package main

import (
	"database/sql"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bucketgate/bucketgate/sink/sinktest"
)

// deadline is generous, for loaded machines. No test waits for it unless it fails.
const deadline = 2 * time.Minute

// binary is the program under test.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "bucketgate-test-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "bucketgate")
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", fmt.Sprintf("-race=%t", race), "-o", binary, ".") //nolint:noctx // no test has begun
	if output, err := build.CombinedOutput(); err != nil {
		log.Panicf("build the binary: %v\n%s", err, output)
	}
	m.Run()
}

// site is one installation: a folder, a NATS server and an empty database, with the feed testdata/feeds/sales.yaml.
type site struct {
	t           *testing.T
	dir         string
	databaseURL string
	settings    []string
	db          *sql.DB
	js          jetstream.JetStream
}

// onEachDatabase runs a test on a site of each kind.
func onEachDatabase(t *testing.T, test func(*site)) {
	t.Helper()
	t.Parallel()
	for name, newSite := range map[string]func(*testing.T) *site{"postgres": postgresSite, "sqlite": sqliteSite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newSite(t))
		})
	}
}

func postgresSite(t *testing.T) *site {
	t.Helper()
	url := sinktest.PostgresURL(t)
	return newSite(t, url, "pgx", url)
}

func sqliteSite(t *testing.T) *site {
	t.Helper()
	file := filepath.Join(t.TempDir(), "warehouse.db")
	return newSite(t, "sqlite:"+file, "sqlite", file+"?_pragma=busy_timeout(60000)")
}

func newSite(t *testing.T, databaseURL, driver, dsn string) *site {
	t.Helper()
	s := &site{t: t, dir: t.TempDir(), databaseURL: databaseURL}
	var err error
	s.db, err = sql.Open(driver, dsn)
	s.must(err)
	t.Cleanup(func() { s.must(s.db.Close()) })

	natsURL := startNATS(t, &server.Options{})
	conn, err := nats.Connect(natsURL)
	s.must(err)
	t.Cleanup(conn.Close)
	s.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(deadline))
	s.must(err)

	// Buckets close by age only where a test asks for it.
	s.set("DATABASE_URL="+databaseURL, "NATS_URL="+natsURL, "FEEDS="+s.testdata("feeds/sales.yaml"),
		"HTTP_ADDR=127.0.0.1:0", "NATS_LISTEN=127.0.0.1:0", "BUCKET_MAX_AGE=10m", "CLEAN_INTERVAL=100ms")
	return s
}

func startNATS(t *testing.T, opts *server.Options) (url string) {
	t.Helper()
	opts.Host, opts.Port, opts.JetStream, opts.StoreDir, opts.NoSigs = "127.0.0.1", server.RANDOM_PORT, true, t.TempDir(), true
	broker, err := server.NewServer(opts)
	if err != nil {
		t.Fatal(err)
	}
	broker.Start()
	t.Cleanup(func() {
		broker.Shutdown()
		broker.WaitForShutdown()
	})
	if !broker.ReadyForConnections(deadline) {
		t.Fatal("the NATS server did not start")
	}
	return broker.ClientURL()
}

// set gives later commands settings, each NAME=value without the prefix. An empty value unsets one.
func (s *site) set(settings ...string) { s.settings = append(s.settings, settings...) }

func (s *site) isPostgres() bool { return strings.HasPrefix(s.databaseURL, "postgres") }

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) testdata(name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	s.must(err)
	return path
}

// publish sends messages to a feed, through the command.
func (s *site) publish(feed string, messages ...string) {
	s.t.Helper()
	file := filepath.Join(s.dir, "messages.jsonl")
	s.must(os.WriteFile(file, []byte(strings.Join(messages, "\n")), 0o600))
	s.run("publish", feed, file)
}

// sales returns good messages, numbered from 1, over ten terminals and two days.
func sales(count int) []string {
	start := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	messages := make([]string, count)
	for i := range messages {
		at := start.Add(48 * time.Hour / time.Duration(count) * time.Duration(i)).Format(time.RFC3339)
		messages[i] = fmt.Sprintf(`{"txn_id":%d,"terminal":"T%d","ts":%q,"qty":2,"price":12.95}`, i+1, i%10, at)
	}
	return messages
}

// query returns the rows of a query as text, with spaces between values and commas between rows.
func (s *site) query(query string) string {
	s.t.Helper()
	rows, err := s.db.QueryContext(s.t.Context(), query)
	s.must(err)
	defer rows.Close()
	columns, err := rows.Columns()
	s.must(err)
	values, dests := make([]any, len(columns)), make([]any, len(columns))
	for i := range dests {
		dests[i] = &values[i]
	}
	var lines []string
	for rows.Next() {
		s.must(rows.Scan(dests...))
		lines = append(lines, strings.TrimSuffix(fmt.Sprintln(values...), "\n"))
	}
	s.must(rows.Err())
	return strings.Join(lines, ", ")
}

func (s *site) exec(statement string) {
	s.t.Helper()
	_, err := s.db.ExecContext(s.t.Context(), statement)
	s.must(err)
}

func (s *site) expect(query, want string) {
	s.t.Helper()
	if got := s.query(query); got != want {
		s.t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

// await waits until a query gives want.
func (s *site) await(query, want string) {
	s.t.Helper()
	s.eventually(query+" gives "+want, func() bool { return s.query(query) == want })
}

func (s *site) eventually(what string, holds func() bool) {
	s.t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > deadline {
			s.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// expectSalesOnce checks that the warehouse has each of sales(count) once, and that the queue has none left.
func (s *site) expectSalesOnce(count int) {
	s.t.Helper()
	s.expect("SELECT COUNT(*), COUNT(DISTINCT txn_id), MIN(txn_id), MAX(txn_id) FROM fact_sales", fmt.Sprintf("%d %[1]d 1 %[1]d", count))
	s.expect("SELECT SUM(sales), SUM(units) FROM terminal_hours", fmt.Sprint(count, 2*count))
	s.run("verify")
	s.eventually("the queue is empty", func() bool {
		c := s.consumer("sales")
		return c.NumPending == 0 && c.NumAckPending == 0
	})
}

// stagedRows counts what all partitions of a feed's staging hold.
func (s *site) stagedRows(feed string) (rows int) {
	s.t.Helper()
	tables := "stage_" + feed
	if !s.isPostgres() {
		tables = s.query("SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'stage_" + feed + "_[0-9]*'")
	}
	for _, table := range strings.Fields(strings.ReplaceAll(tables, ",", "")) {
		var n int
		s.must(s.db.QueryRowContext(s.t.Context(), "SELECT COUNT(*) FROM "+table).Scan(&n))
		rows += n
	}
	return rows
}

// consumer is the server's own account of a feed, whose stream has its name in capitals.
func (s *site) consumer(feed string) *jetstream.ConsumerInfo {
	s.t.Helper()
	consumer, err := s.js.Consumer(s.t.Context(), strings.ToUpper(feed), "bucketgate_"+feed)
	s.must(err)
	return consumer.CachedInfo()
}

// awaitHandedOut waits until gateways hold so many of a feed's messages unacknowledged.
func (s *site) awaitHandedOut(feed string, count int) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("gateways hold %d messages", count), func() bool { return s.consumer(feed).NumAckPending == count })
}
