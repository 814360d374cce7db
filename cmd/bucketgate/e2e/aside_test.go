package e2e

import "testing"

func TestARefusedMessageIsListedAndReplayed(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.run("schema", "apply")
	s.exec("CREATE TABLE known AS SELECT CAST(n AS bigint) AS id FROM generate_series(1, 30) n WHERE n <> 13")
	s.exec("ALTER TABLE known ADD PRIMARY KEY (id)")
	s.exec("ALTER TABLE fact_sales ADD CONSTRAINT is_known FOREIGN KEY (txn_id) REFERENCES known INITIALLY DEFERRED")
	s.publish("sales", sales(30)...)
	s.run("run", "--drain")
	s.expect("SELECT (SELECT COUNT(*) FROM fact_sales), (SELECT COUNT(*) FROM stage_sales)", "29 0")
	s.run("verify")
	s.start("status").wait(0).expectOutput("1 message set aside", "last reject", "is_known")
	s.start("rejects", "list", "sales").wait(0).expectOutput("set aside by fact_sales", "is_known", `"txn_id":13`)
	s.start("rejects", "replay", "sales").wait(0).expectOutput("1 message to fact_sales = 0 delivered + 1 set aside")

	s.exec("INSERT INTO known VALUES (13)")
	s.start("rejects", "replay", "sales").wait(0).expectOutput("1 delivered + 0 set aside")
	s.expectSalesOnce(30)
}
