package gateway

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
)

// Release 0.1.0 wrote the fixture through the Db2 stand-in. It delivered and backed up the first twenty tickets,
// loaded a file of prices, and left the next twenty tickets staged.
func TestWhatAReleaseStoredInDb2OpensWhole(t *testing.T) {
	s, dir := newSite(t, mqsim.Config{}), t.TempDir()
	s.must(os.CopyFS(dir, os.DirFS("testdata/stored/0.1.0")))
	dump, err := os.ReadFile(filepath.Join(dir, "db2.sql"))
	s.must(err)
	s.useDb2().Restore(string(dump))
	s.set("FEEDS="+filepath.Join(dir, "feeds"), "ARCHIVE_DIR="+filepath.Join(dir, "archive"), "BACKUP_DIR="+filepath.Join(dir, "backups"),
		"BUCKET_SIZE=20", "LOG_RETAIN=876000h")
	zone, err := time.LoadLocation("America/Halifax")
	s.must(err)
	day := &trading{zone: zone, hours: map[string]takings{}, days: map[string]int{}}
	day.sell(20)
	day.sell(20)
	expectTheDay := func() {
		t.Helper()
		for query, want := range day.warehouse() {
			s.expect(strings.Replace(query, "FROM ctrl_feed", "FROM ctrl_feed WHERE feed = 'kiosks'", 1), want...)
		}
		s.start("verify").wait(0, "kiosks: ok", "prices: ok")
	}

	s.start("schema", "plan").wait(0, "CTRL_SEQUENCE")
	s.start("check", "kiosks").wait(0)
	s.expect("SELECT format_version FROM ctrl_format", "1")

	s.start("publish", "kiosks", s.file("sales.jsonl", day.sell(20))).wait(0)
	s.start("run", "--drain", "kiosks").wait(0)
	s.expect("SELECT format_version FROM ctrl_format", "2")
	expectTheDay()

	s.start("restore", "fact_ticket_20260201").wait(0)
	s.start("retract", "1").wait(0)
	s.start("replay", "1").wait(0)
	s.start("replay", "--all").wait(0)
	expectTheDay()

	s.start("load", "prices", s.file("prices.csv", "loaf,since,cents\nrye,2020-01-01T00:00:00Z,300\nrye,2020-02-01T00:00:00Z,320\n")).wait(0, "already loaded")
	s.start("load", "prices", s.file("later.csv", "loaf,since,cents\nrye,2020-01-15T00:00:00Z,310\n")).wait(0)
	s.expect("SELECT cents FROM dim_loaf WHERE loaf = 'rye'", "300", "310", "320")
}
