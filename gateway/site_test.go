package gateway

import (
	"bytes"
	"context"
	"database/sql"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/cli"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/db2"
	"github.com/bucketgate/bucketgate/sink/db2/db2test"
	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sinktest"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

// deadline is generous, for loaded machines. No test waits for it unless it fails.
const deadline = 2 * time.Minute

// site runs commands in this process, where they can reach a simulated queue manager.
// Settings come from the environment, so these tests run one at a time.
type site struct {
	t       *testing.T
	manager *mqsim.Manager
	others  []*mqsim.Manager // further queue managers, each with a name
	db      *sql.DB
	schema  string   // the tables' schema followed by a dot, or empty
	secrets []string // texts that no command may print
}

// newSite has the feed testdata/kiosks.yaml, and a SQLite database.
func newSite(t *testing.T, config mqsim.Config) *site {
	t.Helper()
	if config.Queues == nil {
		config.Queues = []string{kioskQueue}
	}
	s := &site{t: t, manager: mqsim.New(t, config), secrets: []string{mqsim.Target.Password}}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "BUCKETGATE_") && !strings.HasPrefix(name, "BUCKETGATE_TEST_") {
			t.Setenv(name, "")
		}
	}
	dir, target := t.TempDir(), mqsim.Target
	s.set("DATA_DIR="+dir, "FEEDS=testdata/kiosks.yaml", "HTTP_ADDR=127.0.0.1:0", "NATS_LISTEN=127.0.0.1:0", "LOG_LEVEL=debug",
		"MQ_QUEUE_MANAGER="+target.QueueManager, "MQ_CONNECTION_NAME="+target.ConnectionName, "MQ_CHANNEL="+target.Channel,
		"MQ_USER="+target.User, "MQ_PASSWORD="+target.Password)
	s.connect(sql.Open("sqlite", filepath.Join(dir, "warehouse.db?_pragma=busy_timeout(60000)")))
	return s
}

func (s *site) connect(db *sql.DB, err error) {
	s.must(err)
	s.db = db
	s.t.Cleanup(func() { s.must(db.Close()) })
}

func (s *site) set(settings ...string) {
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		s.t.Setenv("BUCKETGATE_"+name, value)
	}
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) file(name, text string) string {
	path := filepath.Join(s.t.TempDir(), name)
	s.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) eventually(what string, met func() bool) {
	s.t.Helper()
	for start := time.Now(); !met(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > deadline {
			s.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

var tableFollows = regexp.MustCompile(`(FROM|JOIN) `)

// expect checks a query's rows, in any order, each with spaces between its values.
func (s *site) expect(query string, want ...string) {
	s.t.Helper()
	rows, err := s.db.QueryContext(s.t.Context(), tableFollows.ReplaceAllString(query, "${0}"+s.schema))
	s.must(err)
	defer rows.Close()
	columns, err := rows.Columns()
	s.must(err)
	values, dests := make([]string, len(columns)), make([]any, len(columns))
	for i := range dests {
		dests[i] = &values[i]
	}
	var got []string
	for rows.Next() {
		s.must(rows.Scan(dests...))
		got = append(got, strings.Join(values, " "))
	}
	s.must(rows.Err())
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		s.t.Errorf("%s\n got %d rows: %.600s\nwant %d rows: %.600s", query, len(got), strings.Join(got, ", "), len(want), strings.Join(want, ", "))
	}
}

// command is one run of the command line.
type command struct {
	site   *site
	args   []string
	stop   context.CancelFunc
	exited chan struct{}
	status int

	mu     sync.Mutex
	output bytes.Buffer
}

func (c *command) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.output.Write(p)
}

func (c *command) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.output.String()
}

func (s *site) start(args ...string) *command {
	ctx, stop := context.WithCancel(s.t.Context())
	return s.startUnder(ctx, stop, args...)
}

func (s *site) startUnder(ctx context.Context, stop context.CancelFunc, args ...string) *command {
	c := &command{site: s, args: args, stop: stop, exited: make(chan struct{})}
	dial := mqsim.DialAny(append(s.others, s.manager)...)
	program := cli.Program{Databases: []sink.Database{sqlite.Database, postgres.Database, db2.Database(db2test.DriverName)}, MQ: dial, Stdout: c, Stderr: c}
	go func() {
		defer close(c.exited)
		c.status = program.Run(ctx, args)
	}()
	s.t.Cleanup(func() {
		<-c.exited
		for _, secret := range s.secrets {
			if strings.Contains(c.String(), secret) {
				s.t.Errorf("%s printed the password %s", args, secret)
			}
		}
		if s.t.Failed() {
			s.t.Logf("%s:\n%.2000s", args, c)
		}
	})
	return c
}

func (c *command) awaitExit() {
	c.site.t.Helper()
	select {
	case <-c.exited:
	case <-time.After(deadline):
		c.site.t.Fatalf("%s did not exit", c.args)
	}
}

// wait waits for the command to exit with a status, having printed each text.
func (c *command) wait(status int, texts ...string) *command {
	t := c.site.t
	t.Helper()
	c.awaitExit()
	if c.status != status {
		t.Fatalf("%s: exit status %d, want %d", c.args, c.status, status)
	}
	for _, text := range texts {
		if !strings.Contains(c.String(), text) {
			t.Errorf("%s did not print %q", c.args, text)
		}
	}
	return c
}

var servingAt = regexp.MustCompile(`serving /healthz.*"addr":"([^"]+)"`)

// awaitPage waits until a page of a gateway contains a text.
func (c *command) awaitPage(path, text string) {
	s := c.site
	s.t.Helper()
	s.eventually("the gateway serves HTTP", func() bool { return servingAt.MatchString(c.String()) })
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+servingAt.FindStringSubmatch(c.String())[1]+path, nil)
	s.must(err)
	client := http.Client{Transport: &http.Transport{}, Timeout: deadline} // keeps its connection, as Prometheus does
	s.eventually(path+" holds "+text, func() bool {
		response, err := client.Do(request)
		s.must(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		s.must(err)
		return strings.Contains(string(body), text)
	})
}

// onEachDatabase runs a test on SQLite, on PostgreSQL and on the stand-in for Db2.
func onEachDatabase(t *testing.T, test func(s *site, database string)) {
	t.Helper()
	for database, use := range map[string]func(*site){
		"sqlite": func(*site) {},
		"db2":    func(s *site) { s.useDb2() },
		"postgres": func(s *site) {
			address := sinktest.PostgresURL(s.t)
			s.set("DATABASE_URL=" + address)
			s.connect(sql.Open("pgx", address))
		},
	} {
		t.Run(database, func(t *testing.T) {
			s := newSite(t, mqsim.Config{})
			use(s)
			test(s, database)
		})
	}
}

// sampleFeed returns the path of a feed file among the samples. Without samples, it skips the test.
func sampleFeed(t *testing.T, name string) string {
	t.Helper()
	samples := os.Getenv("BUCKETGATE_TEST_SAMPLES")
	if samples == "" {
		t.Skip("set BUCKETGATE_TEST_SAMPLES to a folder with feeds/" + name)
	}
	return filepath.Join(samples, "feeds", name)
}
