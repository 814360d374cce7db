package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// hop is one feed in a chain of feeds: its source, and the deliverer that publishes to the next.
type hop struct{ feed, source, onward string }

// useHops gives the site a chain of feeds. A message has a number, and a count of the feeds that it has passed. Each
// feed stores what it reads in a fact, and drops messages that have passed five.
func (s *site) useHops(hops ...hop) {
	s.t.Helper()
	dir := s.t.TempDir()
	for _, h := range hops {
		yaml := fmt.Sprintf(`{name: %[1]s, source: %s, format: json, filter: "before < 5",
  columns: {n: int, before: {type: int, from: passed}, passed: {type: int, expr: "before + 1"}},
  deliver: {fact_%[1]s: {kind: fact, columns: [n]}, %[3]s}}`, h.feed, h.source, h.onward)
		s.must(os.WriteFile(filepath.Join(dir, h.feed+".yaml"), []byte(yaml), 0o600))
	}
	s.set("FEEDS="+dir, "BUCKET_SIZE=10")
}

func streamOf(feed string) string {
	return fmt.Sprintf("nats: {stream: %s, subject: %s}", strings.ToUpper(feed), feed)
}

func queued(feed, onward string) hop { return hop{feed, "{" + streamOf(feed) + "}", onward} }

func publishTo(feed string) string {
	return fmt.Sprintf("to_%s: {kind: publish, %s, columns: [n, passed]}", feed, streamOf(feed))
}

func travellers(count int) (messages []string) {
	for n := range count {
		messages = append(messages, fmt.Sprintf(`{"n":%d,"passed":0}`, n))
	}
	return messages
}

func TestADrainFollowsRowsFromFeedToFeed(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useHops(
		queued("one", publishTo("two")),
		queued("two", "to_three: {kind: export, path: out, format: jsonl, columns: [n, passed]}"),
		hop{"three", "{files: {path: 'out/*.jsonl'}}", ""},
	)
	// The first feed can finish only while the second reads.
	_, err := s.js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: "TWO", Subjects: []string{"two"}, Retention: jetstream.WorkQueuePolicy, MaxMsgs: 30, Discard: jetstream.DiscardNew,
	})
	s.must(err)
	s.publish("one", travellers(70)...)
	s.run("run", "--drain")
	s.expect("SELECT COUNT(*), COUNT(DISTINCT n), (SELECT COUNT(*) FROM fact_two) FROM fact_three", "70 70 70")
}

func TestADrainFollowsRowsRoundARingOfFeeds(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useHops(queued("ping", publishTo("pong")), queued("pong", publishTo("ping")))
	s.publish("ping", travellers(3)...)
	s.run("run", "--drain")
	s.expect("SELECT feed, loaded_count, filtered_count FROM ctrl_feed ORDER BY feed", "ping 9 0, pong 6 3")
}

func TestADrainFollowsRowsRoundARingOfFolders(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	folder := func(feed, next string) hop {
		return hop{feed, "{files: {path: '" + feed + "/*.jsonl'}}", "to_" + next + ": {kind: export, path: " + next + ", format: jsonl, columns: [n, passed]}"}
	}
	s.useHops(folder("ping", "pong"), folder("pong", "ping"))
	for _, feed := range []string{"ping", "pong"} {
		s.must(os.Mkdir(filepath.Join(s.dir, feed), 0o700))
	}
	s.must(os.WriteFile(filepath.Join(s.dir, "ping", "first.jsonl"), []byte(strings.Join(travellers(3), "\n")), 0o600))
	s.run("run", "--drain")
	s.expect("SELECT feed, loaded_count, filtered_count FROM ctrl_feed ORDER BY feed", "ping 9 0, pong 6 3")
}

func TestADrainFailsIfItHasSentRowsToAPausedFeed(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useHops(queued("one", publishTo("two")), queued("two", ""))
	s.run("schema", "apply")
	s.run("pause", "two")
	s.publish("one", travellers(3)...)
	s.start("run", "--drain").wait(1).expectOutput("feed two: intake was paused")
}
