package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	firstDay = "fact_sales_20200301"
	// rareBackups is a schedule that is never due during a test.
	rareBackups = `backup: {cron: "0 0 29 2 *"}`
)

func (s *site) firstDaysBackup() string {
	return filepath.Join(s.dir, "saved", "sales", firstDay+".backup")
}

// damages are the ways to lose a backup file.
var damages = map[string]func(path string) error{
	"removed":   os.Remove,
	"truncated": func(path string) error { return os.Truncate(path, 400) },
	"a bit flipped": func(path string) error {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		content[len(content)-20] ^= 1
		return os.WriteFile(path, content, 0o600)
	},
}

// onEachDamage runs a test on two days of sales that are backed up, and past their keep.
func onEachDamage(t *testing.T, test func(s *site, damage func())) {
	t.Helper()
	t.Parallel()
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			onEachDatabase(t, func(s *site) {
				s.storeSales("partition: day", "keep: 30d", rareBackups)
				s.publishOldSales(sales(100)...)
				s.run("run", "--drain")
				s.run("backup")
				test(s, func() { s.must(damage(s.firstDaysBackup())) })
			})
		})
	}
}

func TestKeepWaitsForAWholeBackup(t *testing.T) {
	onEachDamage(t, func(s *site, damage func()) {
		damage()
		s.start("status").wait(0).expectOutput("the backup of fact_sales fails", firstDay)
		s.start("verify").wait(1).expectOutput(firstDay)
		s.start("clean").wait(1).expectOutput("cannot drop " + firstDay)
		s.expect("SELECT COUNT(*) FROM fact_sales", "50")

		// A gateway repairs the file before its next scheduled backup.
		s.run("run", "--drain")
		s.expect("SELECT COUNT(*) FROM fact_sales", "0")
		s.run("restore", firstDay)
		s.run("restore", "fact_sales_20200302")
		s.expectSalesOnce(100)
	})
}

func TestALostBackupOfADroppedDayIsReported(t *testing.T) {
	onEachDamage(t, func(s *site, damage func()) {
		s.run("clean")
		s.expect("SELECT COUNT(*) FROM fact_sales", "0")
		intact := s.read(s.firstDaysBackup())
		damage()
		s.start("status").wait(0).expectOutput("the backup of fact_sales fails", firstDay)
		s.start("verify").wait(1).expectOutput(firstDay)
		s.start("backup", "--check").wait(1).expectOutput(firstDay, "bucketgate backup sales --forget "+firstDay)
		s.run("run", "--drain")
		s.expect("SELECT state FROM ctrl_alert WHERE name = 'backup_failing'", "firing")

		s.must(os.WriteFile(s.firstDaysBackup(), []byte(intact), 0o600))
		s.run("verify")
		s.run("backup", "--check")

		// A late row must not cause a new, incomplete file to replace the lost one.
		damage()
		s.publishOldSales(lateSale)
		s.run("run", "--drain")
		s.start("backup").wait(1).expectOutput("--forget " + firstDay)
		s.start("backup", "sales", "--forget", firstDay).wait(0).expectOutput("without 50 rows")
		s.run("run", "--drain")
		s.run("verify")
		if status := s.run("status"); strings.Contains(status, "backup") {
			s.t.Errorf("the status still speaks of a backup:\n%s", status)
		}
	})
}

func TestOnlyTheGatewaysFolderCountsForKeep(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.storeSales("partition: day", "keep: 30d", rareBackups)
		s.publishOldSales(sales(100)...)
		s.run("run", "--drain")

		s.set("BACKUP_DIR=" + filepath.Join(s.dir, "laptop"))
		s.start("backup").wait(0).expectOutput("2 partitions written")
		s.run("clean")
		s.expect("SELECT COUNT(*) FROM fact_sales", "100")
		s.useEditedSales("partition: day", "partition: day\n    keep: 30d\n    backup: {every: 100ms}")
		s.run("run", "--drain")
		s.run("load", "sales", s.write("late.jsonl", strings.Replace(lateSale, "2026", "2020", 1)))
		s.expect("SELECT COUNT(*) FROM fact_sales", "101")
		s.start("status").wait(0).expectOutput("bucketgate backup sales --adopt")

		s.run("backup", "sales", "--adopt")
		s.run("clean")
		s.expect("SELECT COUNT(*) FROM fact_sales", "0")
		s.run("verify")
	})
}

func TestAGatewayMendsABackupOfAnEarlierRelease(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release string) {
		t.Helper()
		onEachDatabase(t, func(s *site) {
			s.openStored(release)
			s.amend(filepath.Join(release, "feeds", "sales.yaml"), "partition: day", "partition: day\n    keep: 30d\n    "+rareBackups)
			s.run("schema", "apply")
			s.run("verify")
			file := filepath.Join(s.dir, "backups", "sales", firstDay+".backup")
			s.must(os.Truncate(file, 100))
			s.start("clean").wait(1).expectOutput("cannot drop " + firstDay)

			gateway := s.gateway()
			s.await("SELECT status FROM ctrl_partition WHERE partition_name = '"+firstDay+"'", "dropped")
			gateway.stop()
			s.start("restore", firstDay).wait(0).expectOutput("restored 10 rows")
		})
	})
}

// Bit rot changes neither a file's size nor its time.
func TestRotInABackupIsFound(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.storeSales("partition: day", "keep: 30d", rareBackups)
		s.publishOldSales(sales(100)...)
		s.run("run", "--drain")
		s.run("backup")
		info, err := os.Stat(s.firstDaysBackup())
		s.must(err)
		s.must(damages["a bit flipped"](s.firstDaysBackup()))
		s.must(os.Chtimes(s.firstDaysBackup(), info.ModTime(), info.ModTime()))

		s.start("verify").wait(1).expectOutput(firstDay, "damaged")
		s.start("clean").wait(1).expectOutput("cannot drop " + firstDay)
		s.start("status").wait(0).expectOutput("the backup of fact_sales fails")
		s.start("backup").wait(0).expectOutput(firstDay + ": 50 rows")
		s.run("verify")
	})
}

func TestTheGatewaysFolderIsKnownByItsMark(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.storeSales("partition: day", "keep: 30d", rareBackups)
		s.publishOldSales(sales(100)...)
		s.run("run", "--drain")
		s.run("backup")
		moved := filepath.Join(s.dir, "moved")
		s.must(os.Rename(filepath.Join(s.dir, "saved"), moved))

		s.start("verify").wait(1).expectOutput("emptied, is not mounted")
		s.start("clean").wait(1).expectOutput("cannot drop " + firstDay)
		s.set("BACKUP_DIR=" + filepath.Join(s.dir, "laptop"))
		s.start("verify").wait(0).expectOutput("not checked: the backups")
		s.set("BACKUP_DIR=" + moved)
		s.run("clean")
		s.expect("SELECT COUNT(*) FROM fact_sales", "0")
		s.run("verify")
	})
}
