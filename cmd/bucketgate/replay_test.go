package main

import (
	"strings"
	"testing"
)

func TestAFailingReplayKeepsTheOldRows(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.archived()
	s.set("BUCKET_SIZE=10")
	s.publish("sales", sales(40)...)
	s.run("run", "--drain")
	s.exec("ALTER TABLE fact_sales ADD CONSTRAINT late CHECK (txn_id > 25) NOT VALID")
	s.start("replay", "--all").wait(1).expectOutput("late", "the replay is incomplete")
	s.expectSalesOnce(40)
	s.start("status").wait(1).expectOutput("fact_sales")

	s.exec("ALTER TABLE fact_sales DROP CONSTRAINT late")
	s.run("run", "--drain")
	s.expect("SELECT COUNT(*) FROM ctrl_bucket WHERE status = 'deleted'", "4")
	s.expectSalesOnce(40)
}

func TestNoQueryMissesRowsDuringAKilledReplay(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const counts = "SELECT (SELECT COUNT(*) FROM fact_sales), (SELECT SUM(sales) FROM terminal_hours)"
		s.archived()
		s.set("BUCKET_SIZE=10")
		s.publish("sales", sales(400)...)
		s.run("run", "--drain")
		watch := func(until func() bool) {
			s.eventually("the replay has got far enough", func() bool {
				if got := s.query(counts); got != "400 400" {
					s.t.Fatalf("a query counted %s", got)
				}
				return until()
			})
		}
		cut := s.start("replay", "--all")
		watch(func() bool { return s.query("SELECT COUNT(replayed_at) FROM ctrl_bucket") != "0" })
		_ = cut.cmd.Process.Kill() // it may be over
		s.expectSalesOnce(400)
		again := s.start("replay", "--all")
		watch(again.hasExited)
		again.wait(0)
		s.expectSalesOnce(400)
	})
}

func TestAReplayRemovesOutdatedExports(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.archived()
	s.set("BUCKET_SIZE=10")
	const export = "deliver:\n  files: {kind: export, path: exports, format: csv, columns: [txn_id]}\n"
	s.useEditedSales("deliver:\n", export)
	s.publish("sales", sales(30)...)
	s.run("run", "--drain")
	s.run("retract", "2")
	s.useEditedSales("deliver:\n", "filter: txn_id > 20\n"+s.edit(export, "csv", "jsonl"))
	s.run("replay", "1", "2", "3")
	if files := s.glob(s.dir, "exports", "*"); len(files) != 1 || !strings.HasSuffix(files[0], "03.jsonl") {
		t.Errorf("the exports are %v, and only the third bucket has rows", files)
	}
}
