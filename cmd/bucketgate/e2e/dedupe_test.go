package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	slipsFeed = `
name: slips
source: {nats: {stream: SLIPS, subject: slips}}
event_time: ts
dedupe: {key: [terminal, seq], within: 24h}
columns:
  terminal: text(4)
  seq: int
  ts: timestamp
  note: text(5)
  amount: decimal(12,2)
deliver:
  fact_slip: {kind: fact, columns: [terminal, seq, amount]}
`
	slipTotals = "SELECT COUNT(*), CAST(SUM(amount) AS bigint) FROM fact_slip"
	keyCount   = "SELECT (SELECT COUNT(*) FROM ctrl_dedupe) + (SELECT COUNT(*) FROM ctrl_dedupe_past)"
)

// slip is a message of slipsFeed. Further fields are given as JSON.
func slip(terminal string, seq int, amount string, fields ...string) string {
	return fmt.Sprintf(`{%s}`, strings.Join(append(fields,
		fmt.Sprintf(`"terminal":%q,"seq":%d,"ts":"2026-03-01T12:00:00Z","amount":%s`, terminal, seq, amount)), ","))
}

func (s *site) useSlips(oldAndNew ...string) {
	s.t.Helper()
	s.useFeed(s.edit(slipsFeed, oldAndNew...))
}

// sendSlips loads messages as one bucket.
func (s *site) sendSlips(messages ...string) {
	s.t.Helper()
	s.publish("slips", messages...)
	s.run("run", "--drain")
}

// pruneUntil runs the cleaner until a query gives want.
func (s *site) pruneUntil(query, want string) {
	s.t.Helper()
	s.eventually(query+" gives "+want, func() bool {
		s.run("run", "--drain")
		return s.query(query) == want
	})
}

func TestAReplayJudgesRepeatsAnew(t *testing.T) {
	t.Parallel()
	for name, amounts := range map[string][3]string{"other amounts": {"10", "20", "30"}, "equal amounts": {"20", "20", "20"}} {
		t.Run(name, func(t *testing.T) {
			onEachDatabase(t, func(s *site) {
				s.archived()
				s.useSlips("[terminal, seq]", "[seq]")
				s.sendSlips(slip("A", 1, amounts[0]), slip("B", 1, amounts[1]))
				s.sendSlips(slip("C", 1, amounts[2]), slip("A", 1, amounts[0]), slip("B", 1, amounts[1]))
				s.expect(slipTotals, "1 "+amounts[0])

				s.useSlips()
				for _, site := range []*site{s, s, s.afterLoss()} {
					site.run("replay", "--all")
					site.expect(slipTotals, "3 60")
					site.start("verify").wait(0).expectOutput("5 messages = 3 loaded + 0 rejected + 2 repeated")
				}
			})
		})
	}
}

func TestRealRepeatsStayRepeatsInAnyReplay(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.archived()
		s.useSlips("[terminal, seq]", "[seq]")
		s.sendSlips(slip("A", 1, "10"))
		s.sendSlips(slip("A", 1, "10", `"note":"again"`), slip("B", 1, "10"))
		s.sendSlips(slip("B", 1, "10"), slip("C", 2, "40"))
		s.useSlips("24h", "1s")
		s.pruneUntil("SELECT COUNT(*) FROM ctrl_dedupe", "0")

		s.useSlips()
		ids := strings.Split(s.query("SELECT bucket_id FROM ctrl_bucket ORDER BY bucket_id DESC"), ", ")
		for site, totals := range map[*site][]string{s: {"3 60", "3 60", "3 60"}, s.afterLoss(): {"2 50", "2 50", "3 60"}} {
			for i, id := range ids {
				site.run("replay", id)
				site.expect(slipTotals, totals[i])
			}
			site.run("replay", "--all")
			site.expect(slipTotals, "3 60")
			site.run("verify")
		}
	})
}

func TestRepeatsStayWhileTheArchiveLacksABucketNearThem(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	archive := s.archived()
	s.useSlips("[terminal, seq]", "[seq]")
	s.sendSlips(slip("A", 1, "10"))
	s.sendSlips(slip("A", 1, "10", `"note":"again"`), slip("B", 1, "10"))
	first, aside := s.glob(archive, "slips", "*", "000000000001-*.bucket")[0], filepath.Join(s.dir, "aside")
	s.must(os.Rename(first, aside))

	s.useSlips()
	s.start("replay", "2").wait(0).expectOutput("kept 2 messages as repeated without proof")
	s.expect(slipTotals, "1 10")
	s.must(os.Rename(aside, first))
	s.run("replay", "2")
	s.expect(slipTotals, "2 20")
}

func TestAResendWithAnotherAmountIsAReject(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.archived()
		s.useSlips()
		changed := []string{slip("A", 1, "11"), slip("A", 1, "12")}
		s.sendSlips(slip("A", 1, "10"), changed[0], slip("A", 1, "10.00", `"note":"again"`))
		s.sendSlips(changed[1])
		s.start("rejects", "list", "slips").wait(0).expectOutput("2 rejects", "no repeat", `"amount"`, "bucket 1")
		var rejects []struct{ Payload string }
		s.report(&rejects, "rejects", "list", "slips")
		if fmt.Sprint(rejects) != fmt.Sprintf("[{%s} {%s}]", changed[1], changed[0]) {
			s.t.Errorf("the rejects are %v", rejects)
		}

		s.run("replay", "--all")
		s.start("rejects", "replay", "slips").wait(0).expectOutput("2 messages = 0 loaded + 2 rejected")
		rebuilt := s.afterLoss()
		rebuilt.run("replay", "--all")
		for _, site := range []*site{s, rebuilt} {
			site.expect(slipTotals, "1 10")
			site.start("verify").wait(0).expectOutput("4 messages = 1 loaded + 2 rejected + 1 repeated")
		}

		s.run("retract", "1")
		s.start("rejects", "replay", "slips").wait(0).expectOutput("2 messages = 1 loaded + 1 rejected")
		s.expect(slipTotals, "1 11")
	})
}

func TestAKeyThatIsTooShortPausesTheFeed(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("BRAKE_REJECTS=2", "BUCKET_MAX_AGE=1s")
	s.useSlips("[terminal, seq]", "[seq]")
	s.publish("slips", slip("A", 1, "10"), slip("B", 1, "20"), slip("C", 1, "30"), slip("D", 1, "40"))
	s.gateway()
	s.await("SELECT verb FROM ctrl_action WHERE in_force = 1", "brake")
}

func TestARejectThatWasResentIsARepeatAfterTheWindow(t *testing.T) {
	t.Parallel()
	for name, replay := range map[string][]string{"rejects replay": {"rejects", "replay", "slips"}, "replay": {"replay", "1"}} {
		t.Run(name, func(t *testing.T) {
			onEachDatabase(t, func(s *site) {
				if name == "replay" {
					s.archived()
				}
				s.useSlips("24h", "1s")
				s.sendSlips(slip("A", 1, "10", `"note":"too long"`), "{broken")
				s.await(s.olderThanASecond("SELECT MAX(rejected_at) FROM ctrl_reject"), s.truth())
				s.sendSlips(slip("A", 1, "10"), slip("B", 1, "20"))
				s.eventually("the keys' window is over", func() bool {
					s.run("run", "--drain")
					return s.query("SELECT COUNT(*) FROM ctrl_dedupe") != "2"
				})

				s.useSlips("24h", "1s", "text(5)", "text(50)")
				s.run(replay...)
				s.expect(slipTotals, "2 30")
				s.start("verify").wait(0).expectOutput("4 messages = 2 loaded + 1 rejected + 1 repeated")
				if name == "replay" {
					s.exec("UPDATE ctrl_dedupe_bucket SET kept_until = NULL")
				}
				s.pruneUntil(keyCount, "0")
				s.run(replay...)
				s.expect(slipTotals, "2 30")
			})
		})
	}
}

func TestARejectGivesWayToItsCopyInARebuild(t *testing.T) {
	for name, eventTime := range map[string]string{"by event time": "event_time: ts\n", "by amounts": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sqliteSite(t)
			const bad = `"note":"too long"`
			s.archived()
			s.useSlips("24h", "1s", "event_time: ts\n", eventTime)
			s.sendSlips(slip("A", 1, "1", bad), slip("B", 1, "10", bad), slip("C", 1, "100", bad), slip("D", 1, "1000"),
				slip("E", 1, "7", bad), slip("E", 1, "10000"))
			old := s.copied()
			s.await(s.olderThanASecond("SELECT MAX(ended_at) FROM ctrl_bucket"), s.truth())
			// A's reject is sent again, and C's copy is retracted. D was loaded, and uses its key again.
			s.sendSlips(slip("A", 1, "1"), slip("D", 1, "1000"))
			s.sendSlips(slip("C", 1, "100"))
			s.run("retract", s.query("SELECT MAX(bucket_id) FROM fact_slip"))

			s.useSlips("24h", "1s", "event_time: ts\n", eventTime, "text(5)", "text(50)")
			rebuilt := s.afterLoss()
			old.useSlips("24h", "1s", "event_time: ts\n", eventTime, "text(5)", "text(50)")
			for _, site := range []*site{rebuilt, rebuilt, old} {
				site.run("replay", "--all")
				site.expect(slipTotals, "6 12111")
				site.run("verify")
			}
		})
	}
}

// olderThanASecond returns a query that tests whether the time selected by another query is over a second ago.
func (s *site) olderThanASecond(query string) string {
	if s.isPostgres() {
		return "SELECT (" + query + ") < now() - interval '1 second'"
	}
	return "SELECT (" + query + ") < datetime('now', '-1 second')"
}

func TestARepeatAmongReplayedRejectsStaysOneInARebuild(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.archived()
	s.useSlips("24h", "1s")
	s.sendSlips(slip("A", 1, "10", `"note":"too long"`))
	s.sendSlips(slip("A", 1, "10"))
	s.await(s.olderThanASecond("SELECT MAX(ended_at) FROM ctrl_bucket"), s.truth())
	s.run("rejects", "replay", "slips")
	s.useSlips("24h", "1s", "text(5)", "text(50)")
	s.start("rejects", "replay", "slips").wait(0).expectOutput("1 repeated")
	for _, site := range []*site{s, s.afterLoss()} {
		site.run("replay", "--all")
		site.expect(slipTotals, "1 10")
	}
}

func TestAResendIsCaughtAcrossAChangeOfKey(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.useSlips("[terminal, seq]", "[seq]")
		s.sendSlips(slip("A", 1, "10"), slip("A", 1, "11"), slip("B", 1, "20"))
		s.useSlips()
		s.sendSlips(slip("A", 1, "10"), slip("C", 1, "10"))
		s.start("rejects", "replay", "slips").wait(0).expectOutput("2 messages = 1 loaded + 1 rejected")
		s.expect(slipTotals, "3 40")
	})
}

func TestKeysGoWhenTheFeedDropsDedupe(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useSlips()
	s.sendSlips(slip("A", 1, "10"), "{broken")
	s.useSlips("dedupe: {key: [terminal, seq], within: 24h}", "")
	s.run("run", "--drain")
	s.expect("SELECT COUNT(*) FROM ctrl_dedupe", "1")
	s.exec("UPDATE ctrl_dedupe SET seen_at = datetime('now', '-25 hours')")
	s.run("run", "--drain")
	s.expect("SELECT COUNT(*) FROM ctrl_dedupe", "0")
}

// The keys of release 0.1.0 have no fingerprint, and its buckets no record of what was repeated.
func TestKeysOfTheFirstReleaseCatchResends(t *testing.T) {
	const release = "testdata/stored/0.1.0"
	onEachDatabase(t, func(s *site) {
		s.openStored(release)
		s.run("resume", "sales", "terminal_days")
		first := salesOfDay(1)[0]
		s.publish("sales", first, strings.Replace(first, "12.95", "1.00", 1))
		s.run("run", "--drain", "sales")
		s.start("status", "sales").wait(0).expectOutput("43 messages = 40 loaded + 1 rejected + 2 repeated")

		s.exec("DELETE FROM ctrl_dedupe WHERE bucket_id = 1") // as that release prunes them
		s.run("replay", s.query("SELECT MAX(bucket_id) FROM ctrl_bucket WHERE feed = 'sales' AND repeated_count > 0"))
		s.start("status", "sales").wait(0).expectOutput("43 messages = 40 loaded + 2 rejected + 1 repeated")
		s.expectStoredSales(1, 40)
	})
}

func TestTheArchiveTellsWhetherARejectOfTheFirstReleaseWasResent(t *testing.T) {
	const release = "testdata/stored/0.1.0"
	onEachDatabase(t, func(s *site) {
		s.openStored(release)
		s.exec("DELETE FROM ctrl_dedupe") // as that release prunes them
		// Its reject becomes an earlier copy of a sale that it has loaded.
		copyOfSale := strings.Replace(salesOfDay(1)[0], "T0", "too long", 1)
		_, err := s.db.ExecContext(s.t.Context(), "UPDATE ctrl_reject SET payload = $1", []byte(copyOfSale))
		s.must(err)
		s.run("resume", "sales", "terminal_days")
		s.amend(filepath.Join(release, "feeds", "sales.yaml"), "text(4)", "text(8)")
		s.start("rejects", "replay", "sales").wait(0).expectOutput("0 loaded + 0 rejected + 1 repeated")
	})
}

func TestARevivedMessageGivesWayToACorrectionThatCameAfterItsWindow(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.archived()
	s.useSlips("24h", "1s")
	s.sendSlips(slip("A", 1, "10"), slip("B", 1, "20"))
	s.run("retract", "1")
	s.await(s.olderThanASecond("SELECT MAX(ended_at) FROM ctrl_bucket"), s.truth())
	s.sendSlips(slip("A", 1, "11"))
	s.pruneUntil(keyCount, "0")
	for range 2 {
		s.start("replay", "1").wait(0).expectOutput("1 loaded + 1 rejected")
		s.expect(slipTotals, "2 31")
	}
}

func TestACorrectionOutlastsARebuild(t *testing.T) {
	t.Parallel()
	for name, correct := range map[string]func(*site){
		"within the window": func(s *site) {
			s.useSlips("event_time: ts\n", "")
			s.sendSlips(slip("A", 1, "10"), slip("B", 1, "20"))
			s.sendSlips(slip("A", 1, "11"))
		},
		"after the window": func(s *site) {
			s.useSlips("24h", "1s")
			s.sendSlips(slip("A", 1, "10"), slip("B", 1, "20"))
			s.await(s.olderThanASecond("SELECT MAX(ended_at) FROM ctrl_bucket"), s.truth())
			s.sendSlips(slip("A", 1, "11"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sqliteSite(t)
			s.archived()
			correct(s)
			old := s.copied()
			s.run("retract", "1")
			s.run("rejects", "replay", "slips")
			s.run("replay", "1")
			for _, site := range []*site{s, s.afterLoss(), old} {
				site.run("replay", "--all", "--missing")
				site.expect(slipTotals, "2 31")
				site.run("verify")
			}

			// The correction is withdrawn, and the first message is the right one after all.
			s.run("retract", s.query("SELECT MAX(bucket_id) FROM fact_slip"))
			s.run("rejects", "replay", "slips")
			rebuilt := s.afterLoss()
			rebuilt.run("replay", "--all", "--missing")
			for _, site := range []*site{s, rebuilt} {
				site.expect(slipTotals, "2 30")
			}
		})
	}
}

func TestRepeatsStayWhenTheFeedDropsDedupe(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.archived()
	s.useSlips()
	s.sendSlips(slip("A", 1, "10"), slip("A", 1, "10"))
	s.useSlips("dedupe: {key: [terminal, seq], within: 24h}", "")
	for _, site := range []*site{s, s.afterLoss()} {
		site.start("replay", "--all").wait(0).expectOutput("kept 1 message as repeated without proof")
		site.expect(slipTotals, "1 10")
	}
}

func TestTheKeyOfARejectIsReadByItsOwnRecordType(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.useFeed(`
name: slips
source: {nats: {stream: SLIPS, subject: slips}}
dedupe: {key: [seq], within: 1s}
record_type: kind
columns: {kind: text(6), note: text(5)}
records:
  sale: {columns: {seq: {type: int, from: sale_no}}}
  refund: {columns: {seq: {type: int, from: refund_no}}}
deliver: {fact_slip: {kind: fact, columns: [seq]}}`)
	s.sendSlips(`{"kind":"refund","refund_no":1,"note":"too long"}`, `{"kind":"refund","refund_no":1}`, `{"kind":"sale","sale_no":2}`)
	s.pruneUntil("SELECT COUNT(*) < 2 FROM ctrl_dedupe", s.truth())
	s.expect(keyCount, "1")
}
