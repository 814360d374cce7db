package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// storeSales replaces "partition: day" in the sales feed's fact with other keys.
func (s *site) storeSales(keys ...string) {
	s.t.Helper()
	s.useEditedSales("partition: day", strings.Join(keys, "\n    "))
	s.set("BACKUP_DIR=" + filepath.Join(s.dir, "saved"))
}

// publishOldSales moves sales to 2020, so that their days are complete.
func (s *site) publishOldSales(messages ...string) {
	s.t.Helper()
	s.publish("sales", strings.ReplaceAll(strings.Join(messages, "\n"), `"2026-`, `"2020-`))
}

// dropDay drops a day's partition by hand, as an administrator might.
func (s *site) dropDay(fact, eventTime, day string) {
	s.t.Helper()
	if s.isPostgres() {
		s.exec("DROP TABLE " + fact + "_" + strings.ReplaceAll(day, "-", ""))
	} else {
		s.exec(fmt.Sprintf("DELETE FROM %s WHERE %s LIKE '%s%%'", fact, eventTime, day))
	}
}

const lateSale = `{"txn_id":101,"terminal":"T1","ts":"2026-03-01T10:00:00Z","qty":2}`

func TestADroppedDayComesBack(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.storeSales("partition: day", "indexes: [txn_id]")
		s.publishOldSales(sales(100)...)
		s.run("run", "--drain")
		s.start("backup").wait(0).expectOutput("fact_sales_20200301: 50 rows", "2 partitions written, 0 unchanged")
		s.start("backup").wait(0).expectOutput("0 partitions written, 2 unchanged")
		s.publishOldSales(lateSale)
		s.run("run", "--drain")
		s.start("backup").wait(0).expectOutput("fact_sales_20200301: 51 rows", "1 partition written, 1 unchanged")

		const all = "SELECT * FROM fact_sales ORDER BY txn_id"
		before := s.query(all)
		file := filepath.Join(s.dir, "saved", "sales", "fact_sales_20200301.backup")
		intact, err := os.ReadFile(file)
		s.must(err)
		flipped := append([]byte{}, intact...)
		flipped[len(flipped)-20] ^= 1
		s.must(os.WriteFile(file, flipped, 0o600))
		s.start("backup", "--check").wait(0).expectOutput("1 partition written, 1 unchanged")

		s.dropDay("fact_sales", "ts", "2020-03-01")
		s.start("verify").wait(1)
		for _, damaged := range [][]byte{flipped, intact[:len(intact)-3], nil} {
			other := filepath.Join(s.dir, "damaged.backup")
			s.must(os.WriteFile(other, damaged, 0o600))
			s.start("restore", other).wait(1).expectOutput("damaged.backup", "the file is damaged")
		}
		s.expect("SELECT COUNT(*) FROM fact_sales", "50")
		s.expect("SELECT COUNT(kept_until) FROM ctrl_partition", "0")
		s.start("restore", "fact_sales_20200303").wait(2).expectOutput("has no backup")

		gateway := s.gateway()
		s.start("restore", "fact_sales_20200301").wait(0).expectOutput("restored 51 rows")
		s.expect(all, before)
		s.run("verify")
		gateway.stop()
	})
}

func TestAReplayOutdatesABackup(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.storeSales("partition: day")
		s.archived()
		s.set("BUCKET_SIZE=25")
		s.publishOldSales(sales(100)...)
		s.run("run", "--drain")
		s.run("backup")
		s.run("replay", "1")
		s.dropDay("fact_sales", "ts", "2020-03-01")
		s.start("backup").wait(1).expectOutput("has 0 rows of the partition, but should have 50", "0 partitions written, 1 unchanged, 1 failed")
		s.start("restore", "fact_sales_20200301").wait(1).expectOutput("restored 25 rows", "left out 25 rows", "still lacks 25 rows")
		s.run("replay", "1")
		s.expectSalesOnce(100)
		s.start("backup").wait(0).expectOutput("fact_sales_20200301: 50 rows", "1 partition written, 1 unchanged")
	})
}

func TestAGatewayBacksUpBeforeItDrops(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.storeSales("partition: day", "keep: 30d", "backup: {every: 200ms}")
		s.set("BUCKET_MAX_AGE=100ms")
		const dropped = "SELECT SUM(dropped_count) FROM ctrl_partition_bucket"
		s.publishOldSales(sales(100)...)

		blocker := filepath.Join(s.dir, "saved")
		s.must(os.WriteFile(blocker, nil, 0o600))
		s.start("check").wait(2).expectOutput("BUCKETGATE_BACKUP_DIR")
		first, second := s.gateway(), s.gateway()
		s.await("SELECT COUNT(*) FROM fact_sales", "100")
		s.await("SELECT COUNT(*) FROM ctrl_alert WHERE name = 'backup_failing'", "1")
		s.start("status").wait(0).expectOutput("the backup of fact_sales fails")
		s.run("clean")
		s.expect(dropped, "0")

		s.must(os.Remove(blocker))
		s.await(dropped, "100")
		s.publishOldSales(lateSale)
		s.await(dropped, "101")
		s.expect("SELECT COUNT(*) FROM fact_sales", "0")
		s.run("verify")

		s.run("restore", "fact_sales_20200301")
		s.run("restore", "fact_sales_20200302")
		first.stop()
		second.stop()
		s.run("clean")
		s.expectSalesOnce(101)
	})
}

func TestHashPartitionsGrowUnderKilledGateways(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.storeSales("partition: {hash: terminal_key, count: 2, grow_above: 1us, max: 8}", "indexes: [txn_id]")
	s.set("BUCKET_SIZE=10", "BUCKET_MAX_AGE=100ms", "CLEAN_INTERVAL=20ms")
	messages, sent := sales(20_000), 0
	growTo := func(partitions string) {
		s.eventually(partitions+" partitions", func() bool {
			s.publish("sales", messages[sent:sent+50]...)
			sent += 50
			return s.query("SELECT COUNT(*) >= "+partitions+" FROM pg_inherits WHERE inhparent = 'fact_sales'::regclass") == "true"
		})
	}
	first, second := s.gateway(), s.gateway()
	growTo("3")
	first.kill()
	growTo("8")
	second.stop()
	s.run("run", "--drain")
	s.expectSalesOnce(sent)
	s.expect("SELECT COUNT(*) FROM pg_tables WHERE tablename LIKE 'fact_sales_h%'", "8")
}

func TestADayOfInvoicesComesBack(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("FEEDS="+s.samples("feeds/invoices.yaml")[0], "BUCKET_SIZE=1000")
		s.run("load", "invoices", s.samples("data/retail/invoices.jsonl")[0])
		const all = "SELECT * FROM fact_invoice_line ORDER BY 1, 2, 3, 4, 5, 6, 7, 8, 9"
		before := s.query(all)
		s.run("backup")
		s.dropDay("fact_invoice_line", "sold_at", "2010-12-01")
		s.start("verify").wait(1)
		s.start("restore", "fact_invoice_line_20101201").wait(0).expectOutput("restored 3,108 rows")
		if s.query(all) != before {
			s.t.Error("the facts are not as they were")
		}
		s.run("verify")
	})
}
