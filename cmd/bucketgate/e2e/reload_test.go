package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const tipsFeed = `
name: tips
source: {nats: {stream: TIPS, subject: tips}}
bucket: {size: 1}
columns: {id: int}
deliver: {fact_tips: {kind: fact, columns: [id]}}
`

// feedFolder is the feed files of a gateway that a test reloads.
type feedFolder struct {
	*site
	path    string
	running *process
	reloads int
}

// startOnFolder starts a gateway on a folder that holds sales.yaml.
func (s *site) startOnFolder() *feedFolder {
	f := &feedFolder{site: s, path: s.t.TempDir()}
	f.write("sales", s.salesFeed())
	s.set("FEEDS=" + f.path)
	f.running = s.gateway()
	return f
}

func (f *feedFolder) write(feed, yaml string) {
	f.must(os.WriteFile(filepath.Join(f.path, feed+".yaml"), []byte(yaml), 0o600))
}

// reload sends SIGHUP, and fails unless the log's answer holds each text.
func (f *feedFolder) reload(texts ...string) {
	f.t.Helper()
	f.running.signal(syscall.SIGHUP)
	answer := f.running.awaitLog(fmt.Sprintf(`(?:(?s:.*?)the feed files are (.*)\n){%d}`, f.reloads+1))[1]
	f.reloads++
	for _, text := range texts {
		if !strings.Contains(answer, text) {
			f.t.Fatalf("the reload does not say %s: %s", text, answer)
		}
	}
}

func TestSIGHUPAddsChangesAndRemovesFeedsAndLeavesTheOthers(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		folder := s.startOnFolder()
		s.publish("sales", sales(7)...)
		s.awaitHandedOut("sales", 7)

		folder.write("tips", tipsFeed)
		folder.reload(`"added":["tips"],"changed":[],"removed":[]`)
		s.publish("tips", `{"id":1,"tip":10}`)
		s.await("SELECT id FROM fact_tips", "1")
		folder.running.awaitPage("/metrics", http.StatusOK, `bucketgate_rows_total{feed="tips"} 1`)

		folder.write("tips", s.edit(tipsFeed, "{id: int}", "{id: int, tip: int}", "[id]", "[id, tip]"))
		folder.reload(`"added":[],"changed":["tips"],"removed":[]`)
		s.publish("tips", `{"id":2,"tip":20}`)
		s.await("SELECT id, tip FROM fact_tips ORDER BY id", "1 <nil>, 2 20")

		s.await("SELECT DISTINCT status FROM ctrl_bucket WHERE feed = 'tips'", "deleted")
		folder.write("tips", s.edit(tipsFeed, "{stream: TIPS, subject: tips}", "{stream: MOVED, subject: moved}"))
		folder.reload(`"changed":["tips"]`)
		s.publish("tips", `{"id":3,"tip":30}`)
		s.await("SELECT id, tip FROM fact_tips ORDER BY id", "1 <nil>, 2 20, 3 <nil>")

		s.must(os.Remove(filepath.Join(folder.path, "tips.yaml")))
		folder.reload(`"added":[],"changed":[],"removed":["tips"]`)
		s.await("SELECT feed FROM ctrl_gateway", "sales")
		if _, metrics := folder.running.get("/metrics"); strings.Contains(metrics, `feed="tips"`) {
			s.t.Error("a removed feed still has metrics")
		}

		// The bucket of sales has stayed open all along.
		s.expect("SELECT message_count FROM ctrl_feed WHERE feed = 'sales'", "0")
		if handedOut := s.consumer("sales").Delivered.Consumer; handedOut != 7 {
			s.t.Errorf("7 sales were handed out %d times", handedOut)
		}
		folder.running.stop()
		s.run("run", "--drain")
		s.expectSalesOnce(7)
		if strings.Contains(folder.running.output(), "another gateway") {
			s.t.Error("the gateway took its own reload for another's")
		}
	})
}

func TestAReloadThatIsRefusedChangesNothing(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("BUCKET_SIZE=10")
		folder := s.startOnFolder()
		sound := s.salesFeed()
		folder.write("a_tips", tipsFeed)
		for _, edit := range []struct{ old, new, reason string }{
			{"qty: int", "qty: itn", "sales.yaml:10"},
			{"terminal: text(16)", "terminal: text(8)", "text(16)"},
			{"nats: {stream: SALES, subject: sales}", "mq: {queue: SALES}", "bucketgate-ibm"},
			{"nats: {stream: SALES, subject: sales}", `table: {url: "mysql:shop", name: sales}`, "table sales: its url"},
		} {
			folder.write("sales", s.edit(sound, edit.old, edit.new))
			folder.reload("the running feeds stay as they are", edit.reason)
		}
		s.expect("SELECT feed, feed_version FROM ctrl_feed", "sales 1")
		folder.write("sales", sound)
		s.publish("sales", sales(10)...)
		s.await("SELECT SUM(sales) FROM terminal_hours", "10")
		folder.running.awaitPage("/readyz", http.StatusOK, "ready")
		folder.reload(`"added":["tips"],"changed":[]`)
	})
}

func TestAReloadDuringAnOutageIsDoneAfterIt(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	database := s.relayDatabase()
	folder := s.startOnFolder()
	s.publish("sales", sales(7)...)
	s.awaitHandedOut("sales", 7)
	database.cut()
	folder.write("sales", s.salesFeed()+"rate: 7/s\njobs: {note: {after: fact_sales, sql: create table if not exists noted (n int)}}\n")
	folder.reload("not reloaded yet")
	database.reconnect(t.Context())
	folder.running.awaitLog(`the feed files are reloaded.*"changed":\["sales"\]`)
	s.await("SELECT SUM(sales) FROM terminal_hours", "7")
	s.await("SELECT DISTINCT name, status FROM ctrl_run", "note done")
	s.expectSalesOnce(7)
}

func TestAReloadThatFailsPartwaySaysWhatItHasStored(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	folder := s.startOnFolder()
	s.exec("CREATE TRIGGER obstacle BEFORE INSERT ON ctrl_feed BEGIN SELECT RAISE(ABORT, 'no new feeds'); END")
	folder.write("sales", s.salesFeed()+"filter: qty > 0\n")
	folder.write("tips", tipsFeed)
	folder.reload("not reloaded yet", "set up feed tips", "only the new definition of sales is stored")
	s.expect("SELECT feed, feed_version FROM ctrl_feed", "sales 2")
}
