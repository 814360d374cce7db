package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatPostgreSQLCouldNotStoreIsARejectAndHoldsNothingUp(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	var columns, full strings.Builder
	for i := range 400 {
		fmt.Fprintf(&columns, "  t%d: text(20)\n", i)
		fmt.Fprintf(&full, `,"t%d":"%020d"`, i, i)
	}
	s.useFeed("name: wide\nsource: {nats: {stream: WIDE, subject: wide}}\ncolumns:\n  path: text(2000)\n  x: float\n" + columns.String() + `
deliver:
  fact_wide: {kind: fact, dimensions: {dim_path: {key: [path]}}}
  sums: {kind: aggregate, every: day, measures: {total: sum(x), mean: avg(x)}}`)
	var varied strings.Builder // so that it does not compress
	for i := range 1500 {
		varied.WriteRune(rune(0x4e00 + i*7919%20000))
	}
	s.publish("wide", `{"path":"/"`+full.String()+`}`, `{"path":"`+varied.String()+`"}`, `{"x":1.7e308}`,
		`{"path":"`+varied.String()[:2670]+`","x":1e280}`, `{"path":"/","x":1e280,"t0":"a"}`)
	s.run("run", "--drain")
	s.expect("SELECT count(*) FROM fact_wide", "2")
	for _, reason := range []string{"a row of stage_wide takes", "the key of dim_path", "out of range for float"} {
		s.expect("SELECT count(*) FROM ctrl_reject WHERE reason LIKE '%"+reason+"%'", "1")
	}
}

func TestAPartitionThatCannotBeDroppedHoldsNoOther(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.set("BUCKET_SIZE=10", "ROLES=loader,deliverer")
	s.publish("sales", sales(30)...)
	s.run("run", "--drain")
	s.exec("DROP TABLE stage_sales_1")
	s.exec("CREATE VIEW mine AS SELECT * FROM stage_sales_2")
	s.set("ROLES=cleaner")
	s.run("run", "--drain")
	s.expect("SELECT string_agg(status, ' ' ORDER BY bucket_id) FROM ctrl_bucket", "deleted delivered deleted")
	s.awaitStatus(1, "the partition of bucket 2 cannot be dropped")

	s.exec("DROP VIEW mine")
	s.run("run", "--drain")
	s.expectSalesOnce(30)
}
