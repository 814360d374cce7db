package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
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
		_ = cut.cmd.Process.Kill() // it may have exited already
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

// salesFile holds the sales from first to last, of a hundred.
func (s *site) salesFile(first, last int) string {
	return s.write(fmt.Sprintf("sales-%d.jsonl", first), strings.Join(sales(100)[first-1:last], "\n")+"\n")
}

func (s *site) expectFacts(count int) {
	s.t.Helper()
	s.expect("SELECT COUNT(*), COUNT(DISTINCT txn_id), (SELECT SUM(sales) FROM terminal_hours) FROM fact_sales", fmt.Sprint(count, count, count))
}

// copied returns the site with a copy of its SQLite database as it is now.
func (s *site) copied() *site {
	s.t.Helper()
	c := s.afterLoss()
	s.exec("VACUUM INTO '" + strings.TrimPrefix(c.databaseURL, "sqlite:") + "'")
	return c
}

func TestAnArchivedWarehouseRefusesToWorkWithoutItsFolder(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		dir, another := s.archived(), filepath.Join(s.dir, "another")
		s.run("load", "sales", s.salesFile(1, 10))
		other := s.afterLoss()
		other.set("ARCHIVE_DIR=" + another)
		other.run("load", "sales", s.salesFile(1, 10))

		more := s.salesFile(11, 20)
		s.publish("sales", sales(100)[20:30]...)
		for folder, cause := range map[string]string{"": "is not set", s.t.TempDir(): "has no archive.id", another: "is another archive"} {
			s.set("ARCHIVE_DIR=" + folder)
			for _, args := range [][]string{{"load", "sales", more}, {"run"}, {"rejects", "replay", "sales"}, {"retract", "1"}, {"check"}} {
				s.start(args...).wait(2).expectOutput("archived in "+dir, cause, "`bucketgate archive stop`")
			}
		}
		s.expectFacts(10)
		s.set("ARCHIVE_DIR=" + s.t.TempDir())
		s.afterLoss().start("replay", "--all").wait(2).expectOutput("holds no archive")

		moved := filepath.Join(s.dir, "moved")
		s.must(os.Rename(dir, moved))
		s.set("ARCHIVE_DIR=" + moved)
		s.run("load", "sales", more)
		s.run("run", "--drain")
		rebuilt := s.afterLoss()
		rebuilt.run("replay", "--all", "--missing")
		rebuilt.expectFacts(30)
	})
}

func TestARunningGatewayLoadsNothingPastTheArchive(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("BUCKET_SIZE=10")
	s.publish("sales", sales(100)[90:]...)
	without := s.gateway()
	s.await("SELECT COUNT(*) FROM ctrl_bucket WHERE status = 'deleted'", "1") // a gateway that has never worked would exit
	dir := s.archived()
	s.run("load", "sales", s.salesFile(1, 10))
	s.publish("sales", sales(100)[10:20]...)
	without.awaitPage("/readyz", http.StatusServiceUnavailable, "BUCKETGATE_ARCHIVE_DIR is not set")
	without.stop()
	s.expectFacts(20)

	with := s.gateway()
	s.await("SELECT COUNT(*) FROM ctrl_bucket WHERE status = 'deleted'", "3")
	s.must(os.Rename(dir, dir+".unmounted"))
	s.publish("sales", sales(100)[20:30]...)
	with.awaitPage("/readyz", http.StatusServiceUnavailable, "loader: this warehouse is archived")
	s.expectFacts(30)
}

func TestAReplayNamesTheBucketsThatTheArchiveLacks(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const lacks = "the archive lacks these buckets of feed sales: "
		s.set("BUCKET_SIZE=10")
		s.run("load", "sales", s.salesFile(1, 20))
		dir := s.archived()
		s.run("load", "sales", s.salesFile(21, 60))
		s.must(os.Remove(s.glob(dir, "sales", "*", "*4-*.bucket")[0]))
		s.must(os.Remove(s.glob(dir, "sales", "*", "*6-*.bucket")[0]))
		s.start("replay", "--all").wait(1).expectOutput("replayed 2 buckets", lacks+"1-2, 4, 6.")
		s.expectFacts(60)
		s.run("replay", "3", "5")
		s.run("replay", "--all", "--missing")

		rebuilt := s.afterLoss()
		rebuilt.start("replay", "--all", "--missing").wait(1).expectOutput(lacks + "1-2, 4, 6.")
		rebuilt.expectFacts(20)
		rebuilt.run("load", "sales", s.salesFile(61, 70))
		rebuilt.expect("SELECT MAX(bucket_id) FROM ctrl_bucket", "7")

		rebuilt.set("ARCHIVE_RETAIN=1ms")
		rebuilt.run("run", "--drain")
		s.afterLoss().start("replay", "--all").wait(1).expectOutput(lacks+"1-7.", "BUCKETGATE_ARCHIVE_RETAIN")
	})
}

func TestARebuildNamesWhatLeftTheLogBeforeArchivingBegan(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("BUCKET_SIZE=10", "LOG_RETAIN=1ms")
	s.run("load", "sales", s.salesFile(1, 30))
	gateway := s.gateway()
	s.await("SELECT pruned_bucket_id FROM ctrl_feed", "3")
	gateway.stop()
	s.archived()
	s.run("load", "sales", s.salesFile(31, 40))
	s.afterLoss().start("replay", "--all").wait(1).expectOutput("replayed 1 bucket", "lacks these buckets of feed sales: 1-3.")
}

func TestArchivingIsStoppedAndStartedAgain(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.archived()
	s.run("load", "sales", s.salesFile(1, 10))
	s.start("archive", "stop").wait(0).expectOutput("stopped archiving")
	s.set("ARCHIVE_DIR=")
	s.run("load", "sales", s.salesFile(11, 20))
	s.run("retract", "1")
	s.archived()
	s.afterLoss().start("replay", "--all").wait(1).expectOutput("after archiving was stopped")

	s.run("load", "sales", s.salesFile(21, 30))
	rebuilt := s.afterLoss()
	replay := rebuilt.start("replay", "--all").wait(1)
	if replay.expectOutput("lacks these buckets of feed sales: 2.", "bucket 1 stays retracted"); strings.Contains(replay.output(), "was stopped") {
		t.Error("the rebuild says that archiving is stopped")
	}
	rebuilt.expectFacts(10)
}

func TestAnotherWarehousesArchiveIsNotTakenOver(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.run("load", "sales", s.salesFile(1, 10))
	other := s.afterLoss()
	other.archived()
	other.run("load", "sales", s.salesFile(11, 20))
	s.archived()
	s.start("load", "sales", s.salesFile(21, 30)).wait(2).expectOutput("another warehouse's archive")
	other.run("replay", "--all")
}

func TestAStoredWarehouseLearnsThatItIsArchived(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release string) {
		t.Helper()
		onEachDatabase(t, func(s *site) {
			s.openStored(release)
			s.run("load", "prices", s.write("later.csv", laterPrices))
			s.must(os.Remove(s.glob(s.dir, "archive", "sales", "*", "*2-*.bucket")[0]))
			s.afterLoss().start("replay", "sales", "--all").wait(1).expectOutput("lacks these buckets of feed sales: 2.")
			s.set("ARCHIVE_DIR=")
			s.start("run", "--drain").wait(2).expectOutput("BUCKETGATE_ARCHIVE_DIR is not set")
		})
	})
}

func TestACopyFollowsRetractionsAndReplays(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.archived()
	s.set("BUCKET_SIZE=10")
	s.run("load", "sales", s.salesFile(1, 40))
	s.run("retract", "2")
	missing, all := s.copied(), s.copied()
	s.run("retract", "1")
	s.run("replay", "2")
	s.useEditedSales("deliver:", "filter: txn_id < 21 or txn_id > 25\ndeliver:")
	s.run("replay", "3")
	const facts = "SELECT txn_id FROM fact_sales ORDER BY 1"
	s.expectFacts(25)

	missing.set(s.settings[len(s.settings)-1])
	missing.start("replay", "--all", "--missing").wait(0).expectOutput("retracted bucket 1", "fact_sales: retracted 10 rows", "replayed 2 buckets")
	missing.start("replay", "--all", "--missing").wait(0).expectOutput("replayed 0 buckets")
	all.set(s.settings[len(s.settings)-1])
	all.run("replay", "--all")
	rebuilt := s.afterLoss()
	rebuilt.run("replay", "--all")
	for _, c := range []*site{missing, all, rebuilt} {
		c.expect(facts, s.query(facts))
		c.run("verify")
	}
}

func TestARetractionThatFailsLeavesNoMark(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.archived()
	s.run("load", "sales", s.salesFile(1, 10))
	s.exec("CREATE TRIGGER guard BEFORE DELETE ON fact_sales BEGIN SELECT RAISE(ABORT, 'guarded'); END")
	s.start("retract", "1").wait(1).expectOutput("guarded")
	rebuilt := s.afterLoss()
	rebuilt.run("replay", "--all")
	rebuilt.expectFacts(10)
}

func TestADatabaseThatWasSetBackKeepsItsLogUntilTheReplay(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.archived()
	s.run("load", "sales", s.salesFile(1, 10))
	old := s.copied()
	s.run("load", "sales", s.salesFile(11, 20))

	old.set("LOG_RETAIN=1ms")
	old.run("load", "sales", s.salesFile(21, 30))
	old.run("run", "--drain")
	old.start("verify").wait(1).expectOutput("`bucketgate replay sales --all --missing`")
	old.start("status").wait(1).expectOutput("behind-archive", "`bucketgate replay sales --all --missing`")
	old.run("replay", "sales", "--all", "--missing")
	old.run("status")
	old.expectFacts(30)
	old.run("verify")
}

func TestARebuildPublishesOnlyWhatWasNotPublished(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.archived()
	s.useEditedSales("deliver:\n", "deliver:\n  onward: {kind: publish, nats: {stream: ONWARD, subject: onward}, columns: [txn_id]}\n")
	s.run("load", "sales", s.salesFile(1, 10))
	s.run("pause", "sales", "onward")
	s.start("load", "sales", s.salesFile(11, 15)).wait(1)
	s.must(s.js.DeleteStream(t.Context(), "ONWARD")) // this also deletes the message ids by which it drops duplicates

	rebuilt := s.afterLoss()
	rebuilt.run("replay", "--all", "--missing")
	rebuilt.expectFacts(15)
	onward, err := s.js.Stream(t.Context(), "ONWARD")
	s.must(err)
	if published := onward.CachedInfo().State.Msgs; published != 5 {
		t.Errorf("the rebuild published %d rows, and the lost warehouse had 5 left", published)
	}
}
