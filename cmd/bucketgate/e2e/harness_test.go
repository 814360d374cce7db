package e2e

import (
	"context"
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
	"github.com/nats-io/nats.go/jetstream"

	_ "github.com/bucketgate/bucketgate/sink/postgres" // registers the driver pgx
	"github.com/bucketgate/bucketgate/sink/sinktest"
	_ "github.com/bucketgate/bucketgate/sink/sqlite" // registers the driver sqlite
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
	build := exec.CommandContext(context.Background(),
		"go", "build", "-buildvcs=false", "-ldflags=-s -w", fmt.Sprintf("-race=%t", race), "-o", binary, ".")
	build.Dir = ".."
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
	variables   []string // NAME=value, for the ${NAME} in a feed file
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

	s.useNATS(&server.Options{})
	// Buckets close by age only where a test asks for it.
	s.set("DATABASE_URL="+databaseURL, "FEEDS="+s.testdata("feeds/sales.yaml"),
		"HTTP_ADDR=127.0.0.1:0", "NATS_LISTEN=127.0.0.1:0", "BUCKET_MAX_AGE=10m", "CLEAN_INTERVAL=100ms")
	return s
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

func (s *site) eventually(what string, condition func() bool) {
	s.t.Helper()
	for start := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > deadline {
			s.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// archived gives the site an archive, and returns its folder.
func (s *site) archived() string {
	dir := filepath.Join(s.dir, "archive")
	s.set("ARCHIVE_DIR=" + dir)
	return dir
}

// afterLoss returns the site with a new, empty database of the same kind. Its queue and its folders are kept.
func (s *site) afterLoss() *site {
	s.t.Helper()
	empty := sqliteSite
	if s.isPostgres() {
		empty = postgresSite
	}
	fresh := empty(s.t)
	fresh.dir, fresh.js, fresh.settings = s.dir, s.js, append(slices.Clone(s.settings), "DATABASE_URL="+fresh.databaseURL)
	return fresh
}
