package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write "+nextRelease+" anew")

// nextRelease is the only fixture that tests ever write. At a release, it is renamed to the version.
const nextRelease = "testdata/stored/next"

// TestStoreForLaterReleases is not parallel, so it ends before the tests that read the fixture begin.
func TestStoreForLaterReleases(t *testing.T) {
	if !*update {
		t.Skip("with -update, this writes " + nextRelease)
	}
	sites := []*site{postgresSite(t), sqliteSite(t)}
	s := sites[0]
	s.must(os.RemoveAll(nextRelease))
	s.copyFolder(s.testdata("feeds/stored"), filepath.Join(nextRelease, "feeds"))
	for _, s := range sites {
		app := s.application("CREATE TABLE stock (id bigint PRIMARY KEY, title text)")
		s.useStored(nextRelease, app)
		s.leaveWorkUndone(app)
		s.exec("UPDATE ctrl_file SET file_path = 'prices.csv'") // the fixture names no machine and no user
		s.exec("UPDATE ctrl_action SET acted_by = 'operator'")

		fixture := filepath.Join(nextRelease, s.databaseKind())
		for _, folder := range storedFolders {
			s.copyFolder(filepath.Join(s.dir, folder), filepath.Join(fixture, folder))
		}
		s.dump(filepath.Join(fixture, "warehouse"))
		app.dump(filepath.Join(fixture, "application"))
	}
	names := sqliteSite(t).publicNames(nextRelease)
	s.must(os.WriteFile(filepath.Join(nextRelease, namesFile), []byte(strings.Join(names, "\n")+"\n"), 0o600))
}

// leaveWorkUndone leaves data at every step of the pipeline, as an upgrade may find it.
func (s *site) leaveWorkUndone(app *site) {
	s.t.Helper()
	// Delivered, dropped from staging and backed up. The sales are the first buckets, 1 and 2.
	s.publish("sales", append(salesOfDay(1), `{"txn_id":41,"terminal":"too long","ts":"2020-03-05T12:00:00Z","qty":2,"price":12.95}`)...)
	s.run("run", "--drain", "sales")
	s.run("backup", "sales")
	app.exec("INSERT INTO stock VALUES (1, 'rye'), (2, 'oat')")
	s.run("capture", "install", "stock", "--existing-rows")
	s.run("run", "--drain", "stock", "relayed")
	s.run("load", "prices", s.write("prices.csv", firstPrices))

	// Delivered to all but one.
	s.run("pause", "sales", "terminal_days")
	s.publish("sales", salesOfDay(2)...)
	s.start("run", "--drain", "sales").wait(1).expectOutput("terminal_days was paused")

	// Committed, but neither delivered nor acknowledged: the queue is put back to how it was.
	s.publish("sales", salesOfDay(3)...)
	data, earlier := filepath.Join(s.dir, "data"), s.t.TempDir()
	s.copyFolder(data, earlier)
	s.set("ROLES=loader")
	s.run("run", "--drain", "sales")
	s.must(os.RemoveAll(data))
	s.copyFolder(earlier, data)

	// Not read yet.
	s.publish("sales", salesOfDay(4)...)
	app.exec("UPDATE stock SET title = 'spelt' WHERE id = 1; DELETE FROM stock WHERE id = 2; INSERT INTO stock VALUES (3, 'barley')")
	s.expect("SELECT status FROM ctrl_bucket WHERE feed = 'sales' ORDER BY bucket_id", "deleted, deleted, delivering, loaded")
}

// salesOfDay returns ten sales of a day in March 2020. Those of the first are numbered from 1, and so on.
func salesOfDay(day int) (messages []string) {
	for i := range 10 {
		messages = append(messages, fmt.Sprintf(`{"txn_id":%d,"terminal":"T%d","ts":"2020-03-%02dT%02d:00:00Z","qty":2,"price":12.95}`, day*10-9+i, i%2, day, i))
	}
	return messages
}

// notPlainSQL finds what pg_dump writes for psql alone, or for servers later than the oldest that we support.
var notPlainSQL = regexp.MustCompile(`(?m)^(\\(un)?restrict .*|SET transaction_timeout .*|--.*|)\n`)

// dump writes the database to the file name.db or name.sql.
func (s *site) dump(name string) {
	s.t.Helper()
	if !s.isPostgres() {
		_, err := s.db.ExecContext(s.t.Context(), "VACUUM INTO ?", name+".db")
		s.must(err)
		return
	}
	cmd := exec.CommandContext(s.t.Context(), "pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=100", s.databaseURL)
	cmd.Stderr = s.t.Output()
	text, err := cmd.Output()
	s.must(err)
	s.must(os.WriteFile(name+".sql", notPlainSQL.ReplaceAll(text, nil), 0o600))
}
