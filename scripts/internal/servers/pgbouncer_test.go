package servers

import (
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sinktest"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// oddSettings are a server's, each with its usual value.
var oddSettings = []struct{ name, odd, usual string }{
	{"extra_float_digits", "-3", "1"},
	{"bytea_output", "escape", "hex"},
	{"DateStyle", "SQL,DMY", "ISO"},
	{"TimeZone", "Pacific/Kiritimati", "UTC"},
	{"IntervalStyle", "sql_standard", "postgres"},
	{"client_encoding", "LATIN1", "UTF8"},
	{"standard_conforming_strings", "off", "on"},
	{"default_transaction_isolation", "serializable", "read committed"},
	{"transform_null_equals", "on", "off"},
	{"array_nulls", "off", "on"},
	{"quote_all_identifiers", "on", "off"},
	{"synchronous_commit", "off", "on"},
	{"lock_timeout", "1", "0"},
}

// publishAll also gives a replica identity to the tests' own tables, but to none that the store makes.
const publishAll = `CREATE PUBLICATION everything FOR ALL TABLES;
CREATE FUNCTION identify() RETURNS event_trigger LANGUAGE plpgsql AS $$
DECLARE
  made text;
BEGIN
  IF current_setting('application_name') <> 'bucketgate' OR current_query() NOT LIKE '%CREATE TABLE "%' THEN
    FOR made IN SELECT object_identity FROM pg_event_trigger_ddl_commands() WHERE object_type = 'table' LOOP
      EXECUTE 'ALTER TABLE ' || made || ' REPLICA IDENTITY FULL';
    END LOOP;
  END IF;
END $$;
CREATE EVENT TRIGGER identify ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION identify()`

// The store has the fewest connections that it may, and every table is published.
func TestConformanceThroughPgBouncerUnderOddSettings(t *testing.T) {
	dir, err := TempDir("test")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	settings, usual := []string{"fsync=off", "max_connections=300"}, ""
	for _, s := range oddSettings {
		settings, usual = append(settings, s.name+"="+s.odd), usual+"&"+s.name+"="+url.PathEscape(s.usual)
	}
	server, err := StartPostgres(t.Context(), filepath.Join(dir, "postgres"), settings...)
	if errors.Is(err, ErrNoPostgres) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	must(t, err)
	t.Cleanup(server.Stop)
	pooler, address, err := server.StartPgBouncer(t.Context(), "postgres")
	if errors.Is(err, errNoPgBouncer) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	must(t, err)
	t.Cleanup(pooler.Kill)
	t.Setenv("BUCKETGATE_TEST_POSTGRES_URL", server.URL()+usual)

	direct := func(pooled string) (*sql.DB, error) {
		u, err := url.Parse(pooled)
		if err != nil {
			return nil, err
		}
		u.Host = server.Address()
		return sql.Open("pgx", u.String()+usual+"&default_query_exec_mode=exec")
	}
	sinktest.Run(t, rig.Harness{
		Database: sink.WithConnections([]sink.Database{postgres.Database}, sink.MinConnections)[0],
		Connect:  direct,
		URL: func(t testing.TB) string {
			t.Helper()
			u, err := url.Parse(sinktest.PostgresURL(t))
			if err != nil {
				t.Fatal(err)
			}
			u.Host, u.RawQuery = address, "sslmode=disable"
			db, err := direct(u.String())
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			if _, err := db.ExecContext(t.Context(), publishAll); err != nil {
				t.Fatal(err)
			}
			return u.String()
		},
		Topics: []string{"aggregates", "archive", "backup", "dimensions", "growth", "load", "realtime", "replay", "retract", "values"},
	})
}
