package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

func saleOn(txn int, day string) string {
	return fmt.Sprintf(`{"txn_id":%d,"terminal":"T1","ts":"%sT00:00:00Z","qty":1,"price":1}`, txn, day)
}

// drainBucket loads messages as one bucket, and takes it as far as it can go.
func (s *site) drainBucket(exit int, messages ...string) {
	s.t.Helper()
	s.publish("sales", messages...)
	s.start("run", "--drain").wait(exit)
}

func TestFreshnessIsThatOfTheWarehouse(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	lastDelivery := func() time.Time {
		var status struct {
			Feeds []struct {
				At time.Time `json:"last_delivery_at"`
			}
		}
		s.report(&status, "status")
		return status.Feeds[0].At
	}
	s.drainBucket(0, saleOn(1, "2025-06-15"))
	s.drainBucket(0, saleOn(2, "2020-01-01"))
	s.start("status").wait(0).expectOutput("records up to 2025-06-15")

	before := lastDelivery()
	s.drainBucket(0, "junk")
	if after := lastDelivery(); !after.Equal(before) {
		t.Errorf("a bucket of rejects moved the last delivery from %s to %s", before, after)
	}

	s.exec("ALTER TABLE fact_sales ADD CONSTRAINT unlucky CHECK (txn_id <> 3 OR current_setting('unlucky') = '')")
	s.drainBucket(1, saleOn(3, "2025-01-15"))
	s.drainBucket(1, saleOn(4, "2025-07-15"))
	s.start("status").wait(1).expectOutput("records up to 2025-07-15T00:00:00Z, but some from 2025-01-15T00:00:00Z on still wait")
	_, metrics := s.start("run").get("/metrics")
	for _, want := range []string{
		`bucketgate_latest_delivered_record_timestamp_seconds{feed="sales"} 1.7525376e+09`,
		`bucketgate_oldest_waiting_record_timestamp_seconds{feed="sales"} 1.7368992e+09`,
	} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
}

func TestTheAdviceOfStatusRunsAsPasted(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.purgeUnread()
	s.drainBucket(0, "junk")
	commands := matches(regexp.MustCompile("`bucketgate ([^`]+)`"), s.start("status").wait(1).output())
	if len(commands) < 3 {
		t.Fatalf("status advises only %q", commands)
	}
	for _, command := range commands {
		words := matches(regexp.MustCompile(`("[^"]*"|\S+)`), command)
		p := s.start(words...)
		if s.eventually(command+" exits", p.hasExited); p.cmd.ProcessState.ExitCode() == 2 {
			t.Errorf("%s: %s", command, p.output())
		}
	}
	s.run("status")
}

func TestTheDemoPrintsAStatusCommandThatAgreesWithItsPage(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t) // its settings must not reach the command
	demo := s.start("demo", "--watch")
	var match []string
	s.eventually("the demo prints a link and a command", func() bool {
		match = regexp.MustCompile(`(?s)http://(\S+)/.*\n  (env .* status)\n`).FindStringSubmatch(demo.stdout.String())
		return match != nil
	})
	s.eventually("its payments are moving", func() bool {
		_, _, body := s.fetch(match[1], "/api/status")
		return strings.Contains(body, `"last_delivery_at"`) && strings.Contains(body, `"healthy":true`)
	})
	shell := exec.CommandContext(t.Context(), "sh", "-c", match[2])
	shell.Env = demo.cmd.Env
	output, err := shell.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "payments: healthy") || !strings.Contains(string(output), "unacknowledged (NATS") {
		t.Errorf("%s: %v\n%s", match[2], err, output)
	}
	demo.stop()
}

func TestTheAlertOnARenamedFactResolves(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("BACKUP_DIR=" + filepath.Join(s.dir, "backups"))
	s.useEditedSales("partition: day", "partition: day\n    backup: {every: 1ms}")
	s.drainBucket(0, sales(2)...)
	s.exec(`INSERT INTO ctrl_alert (feed, metric, name, subject, state, since, last_true_at, event_count, flapping, message)
		VALUES ('sales', '', 'backup_failing', 'fact_sales', 'firing', '2026-03-01 00:00:00', '2026-03-01 00:00:00', 0, 0, 'no space')`)
	s.start("status").wait(0).expectOutput("the backup of fact_sales fails")
	s.useEditedSales("fact_sales:", "fact_takings:")
	s.start("run", "--drain").wait(0).expectOutput("[RESOLVED] backup_failing")
	if status := s.run("status"); strings.Contains(status, "backup") {
		t.Errorf("status still says:\n%s", status)
	}
}

func TestTheAlertsOfARemovedFeedResolve(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	folder := s.startOnFolder()
	folder.write("tips", tipsFeed)
	folder.running.signal(syscall.SIGHUP)
	folder.running.awaitLog("are reloaded")
	s.publish("tips", "junk", `{"id":1}`)
	folder.running.awaitLog(`\[FIRING\] rejects in feed tips`)
	s.must(os.Remove(filepath.Join(folder.path, "tips.yaml")))
	folder.running.signal(syscall.SIGHUP)
	folder.running.awaitLog(`"removed":\["tips"\]`)
	folder.running.expectOutput("[RESOLVED] rejects in feed tips")
}

// useFeeds gives the site small feeds of these names, each with a fact of its own.
func (s *site) useFeeds(names ...string) {
	s.t.Helper()
	folder := s.t.TempDir()
	for _, name := range names {
		yaml := strings.NewReplacer("tips", name, "TIPS", strings.ToUpper(name)).Replace(tipsFeed)
		s.must(os.WriteFile(filepath.Join(folder, name+".yaml"), []byte(yaml), 0o600))
	}
	s.set("FEEDS=" + folder)
}

func TestALockedTableLeavesTheRestOfTheReportKnown(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.useFeeds("a", "b", "c", "d", "e")
	for _, feed := range []string{"a", "b", "c", "d"} {
		s.publish(feed, "junk")
	}
	s.run("run", "--drain")
	gateway := s.gateway()
	lock := s.begin("LOCK TABLE ctrl_reject")
	defer func() { s.must(lock.Rollback()) }()

	var status struct {
		Feeds []struct {
			Feed    string
			Healthy bool
			Unknown []string
		}
	}
	s.must(json.Unmarshal([]byte(gateway.awaitPage("/api/status", http.StatusOK, "feeds")), &status))
	const want = "[{a true [rejects]} {b true [rejects]} {c true [rejects]} {d true [rejects]} {e true []}]"
	if got := fmt.Sprint(status.Feeds); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestStatusShowsAResumeAndWhatIsInvisible(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.drainBucket(0, "1\u200b0\u00a0\U000e0041")
	s.run("pause", "sales")
	s.run("resume", "sales", "--reason", "the tills are mended")
	s.start("status").wait(0).expectOutput("resumed intake (the tills are mended)")
	s.start("rejects", "list", "sales", "--each").wait(0).expectOutput(`1\u200b0\u00a0\udb40\udc41`)
	var rejects []struct{ Payload string }
	if s.report(&rejects, "rejects", "list", "sales"); rejects[0].Payload != "1\u200b0\u00a0\U000e0041" {
		t.Errorf("the JSON has the payload %+q", rejects[0].Payload)
	}
}

func TestVerifySaysWhatItHasNotChecked(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useEditedSales("\ndeliver:", "\ndeliver:\n  copies: {kind: export, path: out}")
	s.run("schema", "apply")
	s.run("pause", "sales", "terminal_hours")
	s.drainBucket(1, sales(2)...)
	s.start("verify").wait(0).expectOutput("sales: ok", "not checked: the values in the rows of fact_sales",
		"not checked: what became of the rows given to copies", "not checked: the delivery of 1 bucket")
}

func TestACommandThatHoldsTheEmbeddedQueueIsNoOutage(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("NATS_URL=")
	s.run("run", "--drain")
	lock := flock.New(filepath.Join(s.dir, "data", "queue", "lock"))
	s.must(lock.Lock())
	defer lock.Close()
	s.start("status").wait(0).expectOutput("another command is using the embedded queue")
}

func TestStatusReadsTheActionsAndFreshnessThatAReleaseStored(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release string) {
		t.Helper()
		onEachDatabase(t, func(s *site) {
			s.openStored(release)
			p := s.start("status", "sales")
			s.eventually("status exits", p.hasExited) // the exit status depends on the age of the waiting work
			p.expectOutput("operator paused deliverer terminal_days", "records up to 2020-03-01T")
		})
	})
}
