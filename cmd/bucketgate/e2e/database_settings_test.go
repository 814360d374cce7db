package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/sink/sinktest"
)

// setDefaults changes what later sessions of a PostgreSQL database start with. The site's own session stays as it is.
func (s *site) setDefaults(settings ...string) {
	s.t.Helper()
	s.db.SetMaxOpenConns(1)
	database := s.query("SELECT current_database()")
	for _, setting := range settings {
		s.exec("ALTER DATABASE " + database + " SET " + setting)
	}
}

// asUser makes later commands log in as a new user, who may create tables.
func (s *site) asUser() (name string) {
	s.t.Helper()
	name, url := sinktest.PostgresUser(s.t, s.databaseURL)
	s.exec("GRANT CREATE ON SCHEMA public TO " + name)
	s.set("DATABASE_URL=" + url)
	return name
}

const readingsFeed = `
name: readings
source: {nats: {stream: READINGS, subject: readings}}
format: json
event_time: ts
columns: {ts: timestamp, level: float}
deliver:
  fact_readings: {kind: fact, partition: day, columns: [level]}
  copies: {kind: export, path: exported, format: csv}
`

func TestAFloatIsExportedAndRestoredExactlyWhateverTheDatabaseSets(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.setDefaults("extra_float_digits = 0", "bytea_output = escape", "TimeZone = 'Pacific/Kiritimati'", "DateStyle = 'German, DMY'")
	s.useFeed(readingsFeed)
	s.publish("readings", `{"ts":"2026-03-01T23:00:00Z","level":1234567890123456.5}`)
	s.run("run", "--drain")
	files := s.glob(s.dir, "exported", "*.csv")
	if len(files) != 1 || !strings.Contains(s.read(files[0]), "2026-03-01T23:00:00Z,1234567890123456.5") {
		t.Errorf("exported %v: %s", files, s.read(files[0]))
	}
	s.run("backup")
	s.dropDay("fact_readings", "ts", "2026-03-01")
	s.run("restore", "fact_readings_20260301")
	s.expect("SELECT level - 1234567890123456 FROM fact_readings", "0.5")
}

func TestATimeoutOfTheDatabaseCutsNoWorkShort(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.setDefaults("statement_timeout = 500")
	if s.query("SELECT current_setting('transaction_timeout', true) IS NOT NULL") == s.truth() {
		s.setDefaults("transaction_timeout = 500")
	}
	s.useFeed(s.salesFeed() + "  slow: {kind: sql, sql: 'select pg_sleep(0.7)'}\n")
	s.publish("sales", sales(10)...)
	s.run("run", "--drain")
	s.expectSalesOnce(10)
}

func TestTheWarehouseStaysInItsSchemaWhenAnotherIsPutFirst(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.publish("sales", sales(20)[:10]...)
	s.run("run", "--drain")
	s.exec("CREATE SCHEMA sandbox; CREATE TABLE sandbox.fact_sales (LIKE fact_sales)")
	s.setDefaults("search_path = sandbox, public")
	s.publish("sales", sales(20)[10:]...)
	s.run("run", "--drain")
	s.expectSalesOnce(20)
	s.expect("SELECT COUNT(*) FROM pg_tables WHERE schemaname = 'sandbox'", "1")
}

func TestARowPolicyCannotHideRowsFromARetraction(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	user := s.asUser()
	s.useEditedSales("    partition: day\n", "")
	s.publish("sales", sales(10)...)
	s.run("run", "--drain")
	s.exec("ALTER TABLE fact_sales ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY early ON fact_sales USING (txn_id <= 5)")
	s.start("retract", "1").wait(1).expectOutput("row-level security")
	s.expect("SELECT COUNT(*) FROM fact_sales", "10")
	s.start("check").wait(2).expectOutput("row-level security", "fact_sales", "BYPASSRLS")

	s.exec("ALTER ROLE " + user + " BYPASSRLS")
	s.run("check")
	s.run("retract", "1")
	s.expect("SELECT COUNT(*) FROM fact_sales", "0")
}

func TestAReadOnlyDatabaseIsAnOutage(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.run("schema", "apply")
	s.setDefaults("default_transaction_read_only = on")
	s.start("check").wait(2).expectOutput("read-only", "default_transaction_read_only")

	s.publish("sales", sales(10)...)
	drain := s.start("run", "--drain")
	drain.awaitLog("read-only transaction")
	s.setDefaults("default_transaction_read_only = off")
	drain.wait(0)
	s.expectSalesOnce(10)
}

func TestACapturedRowIsTheSameWhateverTheApplicationSets(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	app := s.application("CREATE TABLE stock (id bigint PRIMARY KEY, shelf_life interval, code bytea, season daterange)")
	s.useFeed(fmt.Sprintf(`
name: stock
source: {table: {url: "%s", name: stock}}
columns: {id: bigint, shelf_life: text(40), code: text(40), season: text(40)}
deliver: {fact_stock: {kind: fact, columns: [shelf_life, code, season]}}`, app.databaseURL))
	const insert = "INSERT INTO stock VALUES (%d, '1 day 2 hours', 'ab', '[2026-03-01,2026-04-01)')"
	app.exec(fmt.Sprintf(insert, 1))
	app.setDefaults("IntervalStyle = iso_8601", "bytea_output = escape")
	s.run("capture", "install", "stock", "--existing-rows")
	app.exec("SET IntervalStyle = sql_standard; SET bytea_output = escape; SET DateStyle = German; " + fmt.Sprintf(insert, 2))
	app.exec("SET session_replication_role = replica; " + fmt.Sprintf(insert, 3))
	s.run("run", "--drain")
	s.expect("SELECT COUNT(*), shelf_life, code, season FROM fact_stock GROUP BY 2, 3, 4", `3 1 day 02:00:00 \x6162 [2026-03-01,2026-04-01)`)
}

func TestWhatAReleaseStoredWorksUnderAPublication(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release string) {
		t.Helper()
		s := postgresSite(t)
		app := s.openStored(release)
		const publish = "CREATE PUBLICATION everything FOR ALL TABLES"
		s.exec(publish)
		app.exec(publish)
		if filepath.Base(release) == "0.1.0" {
			s.start("schema", "plan").wait(0).expectOutput("ctrl_format REPLICA IDENTITY FULL", "terminal_days REPLICA IDENTITY FULL", "stage_sales_6 REPLICA IDENTITY FULL")
		}
		s.run("verify")
		// The table is the user's own.
		s.start("check").wait(2).expectOutput(`"copied_sales" because it does not have a replica identity`)
		s.exec("ALTER TABLE copied_sales REPLICA IDENTITY FULL")
		s.finishStoredSales()
		s.finishStoredDimensions(app)
		s.run("restore", "fact_sales_20200301")
		s.run("retract", "1")
		s.expectStoredSales(11, 40)
		s.run("replay", "1")
		s.expectStoredSales(1, 40)
	})
}

func TestOthersCannotReadTheEmbeddedDatabase(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	gateway := s.gateway()
	gateway.awaitHealthy()
	for _, suffix := range []string{"", "-wal", "-shm"} {
		info, err := os.Stat(strings.TrimPrefix(s.databaseURL, "sqlite:") + suffix)
		s.must(err)
		if mode := info.Mode().Perm(); mode&^0o640 != 0 {
			t.Errorf("%s has mode %o", info.Name(), mode)
		}
	}
	gateway.stop()
}

func TestOptionsInTheURLOfSQLiteAreRefused(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("DATABASE_URL=" + s.databaseURL + "?_pragma=synchronous(off)")
	s.start("schema", "apply").wait(2).expectOutput("takes no options")
}
