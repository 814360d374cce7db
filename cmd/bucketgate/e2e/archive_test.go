package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// invoiceWarehouse is every fact and aggregate of the invoices feed, by business key.
func (s *site) invoiceWarehouse() string {
	s.t.Helper()
	return strings.Join([]string{
		s.query(`SELECT f.invoice, f.sold_at, p.product, c.customer, n.country, f.quantity, f.price, f.amount FROM fact_invoice_line f
			JOIN dim_product p USING (product_key) JOIN dim_customer c USING (customer_key) JOIN dim_country n USING (country_key) ORDER BY 1, 2, 3, 4, 5, 6, 7`),
		s.query("SELECT * FROM country_hours ORDER BY period_start, country"),
		s.query("SELECT * FROM customer_days ORDER BY period_start, customer"),
	}, "\n")
}

func (s *site) expectWarehouse(when, want string) {
	s.t.Helper()
	got := s.invoiceWarehouse()
	if got != want {
		at := 0
		for at < min(len(got), len(want)) && got[at] == want[at] {
			at++
		}
		s.t.Errorf("%s the warehouse differs from byte %d:\n got %.200s\nwant %.200s", when, at, got[at:], want[at:])
	}
	s.run("verify")
}

func TestInvoicesRetractedReplayedAndRebuilt(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const totals = `SELECT COUNT(*), ROUND(SUM(amount), 3), (SELECT ROUND(SUM(revenue), 3) FROM country_hours),
			(SELECT ROUND(SUM(revenue), 3) FROM customer_days) FROM fact_invoice_line`
		const right = "14419 185328.791 185328.791 185328.791"
		feed, invoices := s.samples("feeds/invoices.yaml")[0], s.samples("data/retail/invoices.jsonl")[0]
		s.set("BUCKET_SIZE=1000")
		s.archived()
		s.amend(feed, "quantity * price", "quantity + price")
		s.run("publish", "invoices", invoices)
		s.run("run", "--drain")
		if s.query(totals) == right {
			s.t.Fatal("the wrong expr gave the right totals")
		}
		s.set("FEEDS=" + feed)
		s.run("replay", "invoices", "--all")
		s.expect(totals, right)
		whole := s.invoiceWarehouse()

		// Find the bucket with the largest line. Retracting it must lower the maximum.
		var bucket, before, messages int
		_, err := fmt.Sscan(s.query(`SELECT bucket_id, (SELECT COALESCE(SUM(message_count), 0) FROM ctrl_bucket e WHERE e.bucket_id < b.bucket_id), message_count
			FROM ctrl_bucket b WHERE bucket_id = (SELECT bucket_id FROM fact_invoice_line ORDER BY amount DESC LIMIT 1)`), &bucket, &before, &messages)
		s.must(err)
		lines := strings.SplitAfter(s.read(invoices), "\n")
		others := s.afterLoss()
		others.set("ARCHIVE_DIR=")
		others.run("load", "invoices", s.write("others.jsonl", strings.Join(append(lines[:before], lines[before+messages:]...), "")))
		rest := others.invoiceWarehouse()
		if rest == whole {
			s.t.Fatal("the bucket makes no difference")
		}

		s.start("retract", fmt.Sprint(bucket)).wait(0).expectOutput("members stay in dim_country, dim_customer, dim_product")
		s.expectWarehouse("after retracting,", rest)
		s.run("replay", fmt.Sprint(bucket))
		s.expectWarehouse("after replaying,", whole)

		rebuilt := s.afterLoss()
		rebuilt.run("replay", "--all")
		rebuilt.expectWarehouse("after rebuilding,", whole)
		const ledger = "SELECT bucket_id, status, message_count, row_count, started_at FROM ctrl_bucket ORDER BY 1"
		rebuilt.expect(ledger, s.query(ledger))
	})
}

func TestRebuildCatchesRedeliveriesAndKeepsRetractions(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		dir := s.archived()
		s.set("BUCKET_SIZE=10")
		s.createStream(jetstream.StreamConfig{})
		all := sales(60)
		s.publish("sales", all[:40]...)
		s.publish("sales", all[:10]...) // a bucket too many
		s.run("run", "--drain")
		s.run("retract", "5")
		// As if the gateway had died between a commit and its file's move.
		moved := s.glob(dir, "sales", "2*", "*4-*.bucket")[0]
		s.must(os.Rename(moved, filepath.Join(dir, "sales", "pending", filepath.Base(moved))))

		s = s.afterLoss()
		s.publish("sales", all[40:50]...)
		s.run("claim", "sales")
		s.start("run", "--drain").wait(2).expectOutput("bucket 5, which is retracted", "`bucketgate replay sales --all --missing`")
		s.start("replay", "--all", "--missing").wait(0).expectOutput("replayed 4 buckets", "bucket 5 stays retracted")
		s.run("run", "--drain")
		s.expectSalesOnce(50)
		s.start("replay", "--all", "--missing").wait(0).expectOutput("replayed 0 buckets")

		s.must(s.js.DeleteConsumer(s.t.Context(), "SALES", "bucketgate_sales"))
		s.publish("sales", all[50:]...)
		s.run("run", "--drain")
		s.expectSalesOnce(60)
		if files := s.glob(dir, "sales", "2*", "*.bucket"); len(files) < 7 || len(s.glob(dir, "sales", "pending", "*")) > 0 {
			s.t.Errorf("the archive has %v, and should have every bucket settled", files)
		}
	})
}

func TestLoadingWaitsForTheArchive(t *testing.T) {
	t.Parallel()
	const waiting = "loader: archive (BUCKETGATE_ARCHIVE_DIR): cannot write"
	s := sqliteSite(t)
	dir := s.archived()
	s.write("archive", "a file in the folder's place")
	s.start("check").wait(2).expectOutput("BUCKETGATE_ARCHIVE_DIR", "not a directory")
	s.set("BUCKET_SIZE=10")
	s.publish("sales", sales(20)...)
	gateway := s.start("run")
	gateway.awaitPage("/readyz", http.StatusServiceUnavailable, waiting)
	s.must(os.Remove(dir))
	gateway.awaitLog(`"bucket loaded".*"bucket":2`)
	s.eventually("both are acknowledged", func() bool { return s.consumer("sales").NumAckPending == 0 })
	gateway.awaitPage("/readyz", http.StatusOK, "ready")

	// Break the archive while a session is running.
	pending := filepath.Join(dir, "sales", "pending")
	s.must(os.Remove(pending))
	s.must(os.WriteFile(pending, nil, 0o600))
	s.publish("sales", sales(30)[20:]...)
	gateway.awaitPage("/readyz", http.StatusServiceUnavailable, waiting)
	s.expect("SELECT message_count FROM ctrl_feed", "20")
	s.must(os.Remove(pending))
	s.await("SELECT SUM(sales) FROM terminal_hours", "30")
	gateway.stop()
	s.expectSalesOnce(30)

	s = s.afterLoss()
	s.run("replay", "--all")
	s.expectSalesOnce(30)

	s.set("ARCHIVE_RETAIN=1ms")
	s.run("claim", "sales")
	s.run("run", "--drain")
	if left := s.glob(dir, "sales", "*", "*"); len(left) > 0 {
		t.Errorf("past their retention, these are left: %v", left)
	}
}

func TestKillsDoubleNothingInArchiveOrReplay(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const count = 3000
		dir := s.archived()
		s.set("BUCKET_SIZE=100", "NATS_ACK_WAIT=2s")
		s.publish("sales", sales(count)...)
		for range 3 {
			gateway := s.start("run")
			gateway.awaitLog(`(?s)bucket loaded.*bucket loaded|skipped messages`)
			gateway.kill()
			if s.query("SELECT message_count FROM ctrl_feed") == fmt.Sprint(count) {
				break
			}
		}
		s.run("run", "--drain")
		s.expectSalesOnce(count)
		s.expect("SELECT COUNT(*) FROM ctrl_bucket", fmt.Sprint(len(s.glob(dir, "sales", "*", "*.bucket"))))

		s = s.afterLoss()
		s.run("claim", "sales")
		gateway := s.gateway()
		cut := s.start("replay", "--all")
		s.await("SELECT CASE WHEN message_count > 0 THEN 'begun' END FROM ctrl_feed", "begun")
		_ = cut.cmd.Process.Kill() // it may have exited already
		first, second := s.start("replay", "--all"), s.start("replay", "--since", "1h")
		first.wait(0)
		second.wait(0)
		s.await("SELECT COUNT(*) FROM ctrl_bucket WHERE status <> 'deleted'", "0")
		gateway.stop()
		s.expectSalesOnce(count)
	})
}

func TestReplayOfFilesKeepsLoadTimesAndMendedRejects(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const facts = "SELECT bucket_id, till, loaded_at FROM fact_taking ORDER BY till"
		s.archived()
		feed := func(amount string) {
			s.useFeed(fmt.Sprintf(takingsFeed, "{path: none}", amount))
		}
		feed("decimal(3,1)")
		file := s.write("monday.csv", "amount,till\n1.5,A\n250.5,B\n3.5,C\n")
		s.run("load", "takings", file)
		feed("decimal(9,1)")
		s.run("rejects", "replay", "takings")
		first := s.query(facts)
		s.expect("SELECT bucket_id, till FROM fact_taking ORDER BY till", "1 A, 2 B, 1 C")

		for _, s := range []*site{s, s.afterLoss()} {
			s.start("replay", "--all").wait(0).expectOutput("left out 1 message")
			s.start("load", "takings", file).wait(0).expectOutput("already loaded")
			s.expect(facts, first)
			s.run("verify")
		}
	})
}

func TestReplayFillsADelivererAndMendsATimeZone(t *testing.T) { onEachDatabase(t, fillAndMend) }

func fillAndMend(s *site) {
	dir, feed := s.archived(), s.testdata("feeds/sales.yaml")
	s.set("BUCKET_SIZE=12")
	s.publish("sales", strings.Split(strings.ReplaceAll(strings.Join(sales(48), "\n"), `Z"`, `"`), "\n")...)
	s.run("run", "--drain")

	const days = "deliver:\n  days: {kind: aggregate, every: day, measures: {sales: count}}\n"
	s.amend(feed, "deliver:\n", days)
	s.run("replay", "sales", "--since", "2026-03-02", "--event-time", "--deliverer", "days")
	s.expect("SELECT sales FROM days", "24")
	s.start("replay", "--all", "--missing", "--deliverer", "days").wait(0).expectOutput("replayed 2 buckets")
	s.expect("SELECT sales FROM days", "24, 24")
	s.start("replay", "--until", "2026-03-02").wait(0).expectOutput("replayed 0 buckets")

	s.amend(feed, "deliver:\n", "timezone: Asia/Tokyo\n"+days)
	s.run("replay", "1-4")
	s.expect("SELECT sales FROM days WHERE period_start IN ('2026-02-28 15:00:00', '2026-03-01 15:00:00')", "24, 24")
	s.expect("SELECT COUNT(*) FROM fact_sales WHERE ts < '2026-03-01 00:00:00'", "9")
	s.expectSalesOnce(48)

	damaged := s.glob(dir, "sales", "*", "*2-*.bucket")[0]
	info, err := os.Stat(damaged)
	s.must(err)
	s.must(os.Truncate(damaged, info.Size()-5))
	s.start("replay", "--all").wait(1).expectOutput("replayed 3 buckets", damaged+": the file is damaged")
	s.expectSalesOnce(48)

	s.start("replay", "9").wait(1).expectOutput("has no bucket 9")
	for want, args := range map[string][]string{
		"choose buckets": {"replay", "sales"}, "no deliverer is named": {"replay", "1", "--deliverer", "nights"}, "is no bucket": {"replay", "4-1"},
		"is no time": {"replay", "--since", "Monday"}, "no such bucket": {"retract", "9"},
	} {
		s.start(args...).wait(2).expectOutput(want)
	}
	s.set("ROLES=loader,cleaner")
	s.start("replay", "1").wait(2).expectOutput("this command delivers")
	s.expectSalesOnce(48)
}

func TestReplayShedsTheSameMessagesAndFiltersAnew(t *testing.T) {
	t.Parallel()
	const facts, ledger = "SELECT txn_id FROM fact_sales ORDER BY 1", "SELECT bucket_id, shed_count, sample_rate FROM ctrl_bucket ORDER BY 1"
	s := sqliteSite(t)
	s.archived()
	feed := s.testdata("feeds/sales.yaml")
	s.amend(feed, "deliver:", "shed: {capacity: 100, keep: 50%}\nfilter: terminal != 'T1'\ndeliver:")
	s.publish("sales", sales(400)...)
	s.run("run", "--drain")
	s.expect("SELECT shed_count > 0, filtered_count > 0 FROM ctrl_feed", "1 1")
	sampled, buckets, kept := s.query(facts), s.query(ledger), s.query("SELECT message_count - shed_count FROM ctrl_feed")

	s = s.afterLoss()
	s.run("replay", "--all")
	s.expect(facts, sampled)
	s.set("FEEDS=" + feed)
	s.run("replay", "--all")
	s.expect("SELECT COUNT(*) FROM fact_sales", kept)
	s.expect(ledger, buckets)
	s.run("verify")
}

func TestRetractAndReplayOfEveryKind(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const counts = `SELECT (SELECT COUNT(*) FROM fact_sales), (SELECT COUNT(*) FROM live_recent), (SELECT COUNT(*) FROM undone),
			(SELECT COUNT(*) FROM for_good), (SELECT COUNT(*) FROM dim_prices WHERE txn_id IS NOT NULL)`
		s.archived()
		s.set("BUCKET_SIZE=10")
		s.useEditedSales("deliver:\n", `deliver:
  dim_prices: {kind: dimension, key: [txn_id], attributes: [price], history: true}
  live: {kind: realtime, columns: [txn_id], stages: {recent: 1s, all: 24h}}
  undo:
    kind: sql
    setup: create table undone (bucket_id bigint)
    sql: insert into undone select bucket_id from {{bucket}}
    undo: delete from undone where bucket_id = {{bucket_id}}
  no_undo:
    kind: sql
    setup: create table for_good (bucket_id bigint)
    sql: insert into for_good select bucket_id from {{bucket}}
  files: {kind: export, path: exports, format: csv, columns: [txn_id]}
  onward: {kind: publish, nats: {stream: ONWARD, subject: onward}, columns: [txn_id]}
`)
		s.publish("sales", sales(20)...)
		s.run("run", "--drain")
		s.start("retract", "2").wait(0).expectOutput("no_undo: CANNOT UNDO 10 rows", "onward: CANNOT UNDO 10 rows", "removed from exports")
		s.expect(counts, "10 10 10 20 10") // a history drops the versions that no fact has joined
		s.run("verify")

		s.start("replay", "1", "2").wait(0).expectOutput("no_undo keeps the rows", "onward keeps the rows")
		s.start("replay", "1", "--deliverer", "no_undo").wait(1).expectOutput("no_undo would have its rows twice")
		s.expect(counts, "20 20 20 20 20")
		s.expectSalesOnce(20)

		s = s.afterLoss()
		s.run("replay", "--all")
		s.expect(counts, "20 20 20 20 20")
		onward, err := s.js.Stream(s.t.Context(), "ONWARD")
		s.must(err)
		if exports, published := s.glob(s.dir, "exports", "*"), onward.CachedInfo().State.Msgs; len(exports) != 2 || published != 20 {
			s.t.Errorf("there are the exports %v and %d published messages, want 2 and 20", exports, published)
		}
	})
}
