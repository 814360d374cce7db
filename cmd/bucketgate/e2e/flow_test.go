package e2e

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
)

func clicks(count int) []string {
	messages := make([]string, count)
	for i := range messages {
		path, status := "/shop", 200
		switch i % 10 {
		case 0:
			path = "/logo.gif"
		case 1:
			status = 404
		}
		messages[i] = fmt.Sprintf(`{"seq":%d,"at":"2026-03-01T12:00:00Z","path":%q,"status":%d}`, i+1, path, status)
	}
	return messages
}

func TestAFilterHoldsForQueuesFilesAndPreviews(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useFeed(s.example("docs/feeds/flow.md", "yaml"))
	file := s.write("clicks.jsonl", strings.Join(clicks(20), "\n")+"\n")
	preview := s.start("preview", "clicks", file).wait(0)
	preview.expectOutput("the filter leaves out 4 of 20 messages")
	if rows := strings.Count(preview.stdout.String(), "\n"); rows != 16 {
		t.Errorf("the preview has %d rows, want 16", rows)
	}
	s.start("load", "clicks", file).wait(0).expectOutput("20 messages = 16 loaded + 0 rejected + 4 filtered")

	s.publish("clicks", clicks(2)...) // a bucket with no row at all
	s.run("run", "--drain")
	s.expect("SELECT message_count, filtered_count, status FROM ctrl_bucket ORDER BY bucket_id", "20 4 deleted, 2 2 deleted")
	s.expect("SELECT path, COUNT(*) FROM fact_click GROUP BY path", "/shop 16")
	if c := s.consumer("clicks"); c.NumPending > 0 || c.NumAckPending > 0 {
		t.Errorf("filtered messages are not acknowledged: %+v", c)
	}
	s.run("verify")
}

func TestAMessageCountsOnceWhicheverLinesTheFilterKeeps(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useFeed(`{name: orders, source: {files: {path: none}}, rows: lines, filter: qty > 1, columns: {id: int, qty: {type: int, from: lines.qty}},
deliver: {fact_line: {kind: fact, columns: [id, qty]}, fact_order: {kind: fact, grain: message, columns: [id]}}}`)
	s.load("orders", s.write("orders.jsonl", `{"id":1,"lines":[{"qty":1},{"qty":2},{"qty":3}]}
{"id":2,"lines":[{"qty":1},{}]}
{"id":3,"lines":[]}
`))
	s.expect("SELECT id, qty FROM fact_line ORDER BY qty", "1 2, 1 3")
	s.expect("SELECT id FROM fact_order", "1")
	s.expect("SELECT loaded_count, filtered_count FROM ctrl_feed", "1 2")
	s.run("verify")
}

func TestWebLogSampleFiltered(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.useFeed(s.read(s.samples("feeds/weblog.yaml")[0]) + "filter: status == 200\n")
		s.load("weblog", s.samples("data/weblog/*.log")...)
		s.expect("SELECT COUNT(*), SUM(bytes) FROM fact_request", "6421 126108702")
		s.expect("SELECT message_count, loaded_count, filtered_count FROM ctrl_feed", "7084 6421 663")
		s.run("verify")
	})
}

func TestClicksSample(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("FEEDS=" + s.samples("feeds/clicks.yaml")[0])
	s.publish("clicks", clicks(5000)...)
	s.run("run", "--drain")
	s.expect("SELECT loaded_count, sample_rate FROM ctrl_bucket ORDER BY bucket_id", "3000 1, 1000 1")
	s.run("verify")
}

func TestSheddingCountsEachMessageOnceThroughCrashes(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const sent = 10_000
		s.useFeed(s.edit(s.example("docs/feeds/flow.md", "yaml"),
			"50000", "1000", "above: 80%", "above: 50%", "path: text(200)", "path: text(200)\n  seq: int", "[path]", "[seq]"))
		s.publish("clicks", clicks(sent)...)
		s.killMidway(3, "run", "--drain")
		s.start("run", "--drain").wait(0).expectOutput("messages are being shed")
		s.expect(alertState+"'shedding'", "firing")

		s.run("verify")
		s.expect("SELECT message_count, shed_count > 0 AND filtered_count > 0 AND loaded_count = (SELECT COUNT(DISTINCT seq) FROM fact_click) "+
			"AND loaded_count = (SELECT COUNT(*) FROM fact_click) FROM ctrl_feed", fmt.Sprint(sent, " ", s.truth()))
		s.expect("SELECT COUNT(*) FROM ctrl_bucket WHERE sample_rate NOT IN (0.25, 1) OR sample_rate = 1 AND shed_count > 0", "0")
		estimate, err := strconv.ParseFloat(s.query(s.example("docs/feeds/flow.md", "sql")), 64)
		s.must(err)
		if passing := 0.8 * sent; math.Abs(estimate-passing) > 4*math.Sqrt(3*passing) {
			s.t.Errorf("%v clicks are estimated as %v", passing, estimate)
		}
	})
}

func TestPacedMessagesOutlastTheirAcknowledgementDeadline(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useEditedSales("format: json", "rate: 20/s")
	s.set("NATS_ACK_WAIT=4s")
	s.publish("sales", sales(140)...)
	s.run("run", "--drain")
	s.expectSalesOnce(140)
	s.expect("SELECT SUM(redelivered_count), MAX(message_count) FROM ctrl_bucket", "0 20")
}

// The rate is so low that the test ends long before a third message is due.
func TestAFileIsPacedToo(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useEditedSales("format: json", "rate: {limit: 1/h, burst: 2}")
	s.set("BUCKET_MAX_AGE=100ms")
	load := s.start("load", "sales", s.write("sales.jsonl", strings.Join(sales(50), "\n")+"\n"))
	load.awaitLog("buckets dropped")
	load.kill()
	s.expect("SELECT message_count FROM ctrl_feed", "2")
}
