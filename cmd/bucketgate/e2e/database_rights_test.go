package e2e

import (
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/sink/sinktest"
)

func TestCheckNamesTheRightThatAStatementLacks(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	user := s.asUser()
	s.exec(`CREATE TABLE large_sales (txn_id bigint); CREATE TABLE numbered (n serial, txn_id bigint); GRANT INSERT ON numbered TO ` + user + `;
		CREATE TABLE prices (n int); CREATE TABLE old (n int); CREATE TABLE scratch (n int); CREATE TABLE targets (n int);
		CREATE MATERIALIZED VIEW summary AS SELECT 1;
		CREATE FUNCTION rate() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END'; REVOKE ALL ON FUNCTION rate FROM PUBLIC;
		CREATE PROCEDURE tidy() LANGUAGE sql AS 'SELECT 1'; REVOKE ALL ON PROCEDURE tidy FROM PUBLIC`)
	s.useFeed(s.salesFeed() + `
  large:
    kind: sql
    sql: insert into large_sales select txn_id from {{bucket}}
  serial:
    kind: sql
    sql: insert into numbered (txn_id) select txn_id from {{bucket}}
jobs:
  reprice: {every: 1h, sql: update public.prices set n = 1}
  forget: {every: 1h, sql: delete from old}
  empty: {every: 1h, sql: truncate table scratch}
  refresh: {every: 1h, sql: refresh materialized view summary}
  tidy_up: {every: 1h, sql: call tidy()}
metrics:
  target: {every: 1h, sql: select max(n) from targets}
  rate: {every: 1h, sql: select rate()}
`)
	grants := []string{
		"GRANT INSERT ON large_sales", "GRANT USAGE ON SEQUENCE numbered_n_seq", "GRANT UPDATE ON prices", "GRANT DELETE ON old",
		"GRANT TRUNCATE ON scratch", "GRANT SELECT ON targets", "GRANT EXECUTE ON ROUTINE rate", "GRANT EXECUTE ON ROUTINE tidy",
		"ALTER TABLE summary OWNER",
	}
	check := s.start("check").wait(2)
	for _, grant := range grants {
		check.expectOutput(grant + " TO " + user)
		s.exec(grant + " TO " + user)
	}
	s.run("check")
	s.publish("sales", sales(10)...)
	s.run("run", "--drain")
	s.expect("SELECT (SELECT COUNT(*) FROM large_sales), (SELECT COUNT(*) FROM numbered)", "10 10")
}

func TestCheckNamesTheRightsThatTheGatewayLacksOnItsOwnTables(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.exec("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	user, url := sinktest.PostgresUser(t, s.databaseURL)
	s.exec(s.run("schema", "plan", "--grant-to", user))
	s.set("DATABASE_URL=" + url)
	s.run("check")

	s.exec(strings.ReplaceAll(`REVOKE INSERT, DELETE ON terminal_hours FROM user; REVOKE SELECT ON ctrl_format FROM user;
		REVOKE CREATE ON SCHEMA public FROM user; ALTER TABLE stage_sales OWNER TO CURRENT_USER`, "user", user))
	check := s.start("check").wait(2)
	for _, grant := range []string{"GRANT INSERT, DELETE ON terminal_hours", "GRANT SELECT ON ctrl_format", "GRANT CREATE ON SCHEMA public", "ALTER TABLE stage_sales OWNER"} {
		check.expectOutput(grant + " TO " + user)
		s.exec(grant + " TO " + user)
	}
	s.run("check")

	s.useEditedSales("sales: count", "sales: count\n      most: max(qty)")
	s.start("check").wait(2).expectOutput("ALTER TABLE terminal_hours OWNER TO " + user)
}
