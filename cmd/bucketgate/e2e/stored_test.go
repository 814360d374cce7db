package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// storedFolders are what a site keeps outside its databases. The embedded queue is in data.
var storedFolders = []string{"archive", "backups", "data"}

const (
	firstPrices = "loaf,since,cents\nrye,2020-01-01T00:00:00Z,300\nrye,2020-02-01T00:00:00Z,320\n"
	laterPrices = "loaf,since,cents\nrye,2020-03-01T00:00:00Z,350\n"
)

// onEachRelease runs a test on the fixture of each release.
func onEachRelease(t *testing.T, test func(t *testing.T, release string)) {
	t.Helper()
	t.Parallel()
	releases, err := filepath.Glob("testdata/stored/*")
	if err != nil || len(releases) == 0 {
		t.Fatalf("found no fixture: %v", err)
	}
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) { test(t, release) })
	}
}

// See leaveWorkUndone for what a fixture contains.
func TestWhatAReleaseStoredOpensWhole(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release string) {
		t.Helper()
		onEachDatabase(t, func(s *site) {
			app := s.openStored(release)
			s.run("verify")
			s.finishStoredSales()
			s.finishStoredDimensions(app)

			const facts = "SELECT * FROM fact_sales ORDER BY txn_id"
			before := s.query(facts)
			s.dropDay("fact_sales", "ts", "2020-03-01")
			s.start("restore", "fact_sales_20200301").wait(0).expectOutput("restored 10 rows")
			s.expect(facts, before)

			s.run("retract", "1")
			s.expectStoredSales(11, 40)
			s.run("replay", "1")
			s.expectStoredSales(1, 40)

			rebuilt := s.afterLoss()
			rebuilt.run("replay", "--all", "--missing")
			rebuilt.expectStoredSales(1, 40)
			rebuilt.expectStoredDimensions()

			s.amend(filepath.Join(release, "feeds", "sales.yaml"), "text(4)", "text(8)")
			s.run("rejects", "replay", "sales")
			s.expectStoredSales(1, 41)
		})
	})
}

// finishStoredSales delivers what is staged and loads what is queued. Stored receipts and keys must catch the rest.
func (s *site) finishStoredSales() {
	s.t.Helper()
	s.publish("sales", salesOfDay(1)[0])
	s.start("run", "--drain", "sales").wait(1).expectOutput("terminal_days was paused")
	s.expect("SELECT SUM(sales) FROM terminal_days", "10")
	s.run("resume", "sales", "terminal_days")
	s.run("run", "--drain")
	s.expectStoredSales(1, 40)
	// Had the receipts missed the third day's sales, those would count as repeated.
	s.start("status", "sales").wait(0).expectOutput("42 messages = 40 loaded + 1 rejected + 1 repeated")
	s.expect("SELECT COUNT(*), COUNT(DISTINCT txn_id) FROM fact_relayed", "40 40")
	if lines, _ := s.exported(); len(lines) != 20 || lines[0] != "21,T0,2020-03-03T00:00:00Z,12.95" {
		s.t.Errorf("exported %q, want the sales of the third and fourth day", lines)
	}
}

// finishStoredDimensions adds to a file that was read, and to a table that has the release's triggers.
func (s *site) finishStoredDimensions(app *site) {
	s.t.Helper()
	s.start("load", "prices", s.write("prices.csv", firstPrices)).wait(0).expectOutput("already loaded")
	s.run("load", "prices", s.write("later.csv", laterPrices))
	app.exec("INSERT INTO stock VALUES (4, 'millet')")
	s.run("run", "--drain", "stock")
	s.expectStoredDimensions()
	app.expect("SELECT COUNT(*) FROM bg_changes_stock", "0")
}

// expectStoredSales finds each of a range of sales once, in every deliverer that writes to the warehouse.
func (s *site) expectStoredSales(first, last int) {
	s.t.Helper()
	count := last - first + 1
	for _, table := range []string{"fact_sales JOIN dim_terminal USING (terminal_key)", "live_sales_fresh", "copied_sales"} {
		s.expect("SELECT COUNT(*), COUNT(DISTINCT txn_id), MIN(txn_id), MAX(txn_id) FROM "+table, fmt.Sprint(count, count, first, last))
	}
	s.expect("SELECT SUM(sales), CAST(ROUND(SUM(takings) * 100) AS bigint), MIN(first_txn) FROM terminal_days", fmt.Sprint(count, count*1295, first))
	s.run("verify")
}

func (s *site) expectStoredDimensions() {
	s.t.Helper()
	s.expect("SELECT cents FROM dim_loaf WHERE loaf = 'rye' ORDER BY valid_from", "300, 320, 350")
	s.expect(liveStock, "1 spelt, 3 barley, 4 millet")
}

// useStored gives later commands a release's feeds, and the settings that its fixture was written with.
func (s *site) useStored(release string, app *site) {
	s.t.Helper()
	feeds, err := filepath.Abs(filepath.Join(release, "feeds"))
	s.must(err)
	s.set("FEEDS="+feeds, "NATS_URL=", "ARCHIVE_DIR=archive", "BACKUP_DIR=backups", "BUCKET_SIZE=10",
		"LOG_RETAIN=876000h", // or the fixture's buckets would leave the log as it ages
		"TEST_APPLICATION_URL="+app.databaseURL)
}

// openStored makes a new site a copy of a release's fixture, and returns the captured application.
func (s *site) openStored(release string) (app *site) {
	s.t.Helper()
	fixture := filepath.Join(release, s.databaseKind())
	for _, folder := range storedFolders {
		s.copyFolder(filepath.Join(fixture, folder), filepath.Join(s.dir, folder))
	}
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(fixture, name))
		s.must(err)
		return content
	}
	if s.isPostgres() {
		const reset = "RESET ALL" // a dump empties its session's search path
		s.exec(string(read("warehouse.sql")) + reset)
		app = s.application(string(read("application.sql")) + reset)
	} else {
		s.must(os.WriteFile(strings.TrimPrefix(s.databaseURL, "sqlite:"), read("warehouse.db"), 0o600))
		s.write("application.db", string(read("application.db")))
		app = s.application("SELECT 1 FROM stock")
	}
	s.useStored(release, app)
	return app
}

func (s *site) databaseKind() string {
	if s.isPostgres() {
		return "postgres"
	}
	return "sqlite"
}

func (s *site) copyFolder(from, to string) {
	s.t.Helper()
	s.must(os.CopyFS(to, os.DirFS(from)))
}
