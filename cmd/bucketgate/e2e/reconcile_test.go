package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// tillsVariable sets how many tills the test has. With it, the test also tries more bucket sizes.
const tillsVariable = "BUCKETGATE_TEST_TILLS"

const salesPerDay = 20

// fault is something wrong with one till's day, and the messages that mend it.
type fault struct {
	day      int
	findings []string // each is "till kind"
	mend     []string
}

// tradeFor returns three days' messages in a random order, with one fault for each of the first few tills.
// The till after those restarts its counter, which is no fault.
func tradeFor(tills int, random *rand.Rand) (messages []string, faults []fault) {
	for till := range tills {
		name, seq := fmt.Sprintf("T%d", till), 100+random.IntN(1000)
		for day := 1; day <= 3; day++ {
			var sent []string
			cents := 0
			for i := range salesPerDay {
				seq++
				if till == 6 && day == 2 && i == salesPerDay/2 {
					seq = 1
				}
				amount := 1 + random.IntN(9999)
				cents += amount
				sent = append(sent, fmt.Sprintf(`{"kind":"sale","till":%q,"at":"2026-03-%02dT%02d:%02d:00Z","seq":%d,"total":%de-2}`,
					name, day, 8+i/2, i%2*30+random.IntN(30), seq, amount))
			}
			report := func(cents int) string {
				return fmt.Sprintf(`{"kind":"z","till":%q,"at":"2026-03-%02dT22:00:00Z","z_count":%d,"z_total":%de-2}`,
					name, day, salesPerDay, cents)
			}
			sent = append(sent, report(cents))
			withhold := func(from, to int, kinds ...string) {
				for i := range kinds {
					kinds[i] = name + " " + kinds[i]
				}
				faults = append(faults, fault{day, kinds, slices.Clone(sent[from:to])})
				sent = slices.Delete(sent, from, to)
			}
			switch [2]int{till, day} {
			case [2]int{0, 1}:
				withhold(5, 7, "differs", "differs", "missing")
			case [2]int{1, 2}: // the last sale, whose hole shows only on the next day
				withhold(salesPerDay-1, salesPerDay, "differs", "differs", "missing")
			case [2]int{2, 2}:
				withhold(salesPerDay, salesPerDay+1, "differs")
				sent = append(sent, report(cents+1))
			case [2]int{3, 1}:
				withhold(salesPerDay, salesPerDay+1, "unreported")
			case [2]int{4, 2}:
				withhold(0, salesPerDay+1, "missing", "silent")
			case [2]int{5, 3}:
				withhold(0, salesPerDay+1, "silent")
			}
			messages = append(messages, sent...)
		}
	}
	random.Shuffle(len(messages), func(i, j int) { messages[i], messages[j] = messages[j], messages[i] })
	return messages, faults
}

// expectFaults checks that reconcile names exactly the faults of a day.
func (s *site) expectFaults(day int, faults []fault) {
	s.t.Helper()
	var want, got []string
	for _, f := range faults {
		if f.day == day {
			want = append(want, f.findings...)
		}
	}
	exit := 0
	if slices.ContainsFunc(want, func(finding string) bool { return !strings.HasSuffix(finding, "silent") }) {
		exit = 1
	}
	if day == 2 {
		want = append(want, "T6 restarted")
	}
	var result struct {
		Findings []struct{ Sender, Kind string }
	}
	p := s.start("reconcile", "tills", "--json", "--day", fmt.Sprint("2026-03-0", day)).wait(exit)
	s.must(json.Unmarshal([]byte(p.stdout.String()), &result))
	for _, f := range result.Findings {
		got = append(got, strings.TrimPrefix(f.Sender, "till ")+" "+f.Kind)
	}
	slices.Sort(want)
	slices.Sort(got)
	if !slices.Equal(got, want) {
		s.t.Errorf("day %d has the findings %q, want %q", day, got, want)
	}
}

func TestReconcileNamesEachFaultUntilItIsMended(t *testing.T) {
	tills, sizes := 12, []int{70}
	if n, err := strconv.Atoi(os.Getenv(tillsVariable)); err == nil {
		tills, sizes = n, []int{97, 1000, 20_000}
	}
	t.Parallel()
	for _, size := range sizes {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			onEachDatabase(t, func(s *site) {
				s.set("FEEDS="+s.testdata("feeds/tills.yaml"), fmt.Sprint("BUCKET_SIZE=", size))
				messages, faults := tradeFor(tills, rand.New(rand.NewPCG(uint64(size), 0))) //nolint:gosec // made-up sales
				// A file gives its messages again at once after a crash, whereas a queue first waits for its timeout.
				for part := range slices.Chunk(messages, len(messages)/3+1) {
					file := s.write("part.jsonl", strings.Join(part, "\n"))
					s.killMidway(1, "load", "tills", file)
					s.run("load", "tills", file)
				}
				for day := 1; day <= 3; day++ {
					s.expectFaults(day, faults)
				}
				for i, f := range faults {
					s.run("load", "tills", s.write("late.jsonl", strings.Join(f.mend, "\n")))
					s.expectFaults(f.day, faults[i+1:])
				}
				s.expect("SELECT status FROM ctrl_day", "complete, complete, complete")
				s.run("verify", "tills", "--from", "2026-03-02")

				s.run("publish", "tills", s.write("bad.jsonl", `{"kind":"sale","till":"T9","at":"2026-03-03T09:00:00Z","seq":"x"}`))
				s.run("run", "--drain")
				s.start("reconcile", "tills").wait(1).expectOutput("2026-03-03: NOT COMPLETE", "1 message rejected (")
				s.expectFaults(2, nil)
			})
		})
	}
}

func TestThePageShowsWhichDaysAreComplete(t *testing.T) {
	t.Parallel()
	findChromium(t)
	s := sqliteSite(t)
	s.set("FEEDS="+s.testdata("feeds/tills.yaml"), "BUCKET_MAX_AGE=200ms")
	messages, faults := tradeFor(8, rand.New(rand.NewPCG(1, 0))) //nolint:gosec // made-up sales
	s.publish("tills", append(messages, `{"kind":"sale","till":"<b>T","at":"2026-03-02T09:00:00Z","seq":1,"total":1}`)...)
	gateway := s.gateway()
	b := s.browse("http://" + gateway.httpAddr() + "/")
	b.awaitText(".days", "2026-03-02", "incomplete", "till <b>T no closing report", "0.01 short")
	b.awaitText(".alerts", "day_incomplete")
	marks := "[...document.querySelectorAll('.calendar .day b')].map(mark => mark.textContent).join('')"
	b.expectValue(marks, "✕✕✓")
	gateway.awaitPage("/metrics", 200, `bucketgate_days_incomplete{feed="tills"} 2`)
	b.expectLegible()
	b.photograph("days")
	b.emulate(phone, "light")
	b.expectValue("document.documentElement.scrollWidth <= innerWidth", "true")
	b.photograph("days-phone")

	mends := []string{`{"kind":"z","till":"<b>T","at":"2026-03-02T22:00:00Z","z_count":1,"z_total":1}`}
	for _, f := range faults {
		mends = append(mends, f.mend...)
	}
	s.publish("tills", mends...)
	b.eventually("every day is complete", func() bool { return b.ask(marks) == "✓✓✓" })
	s.await("SELECT state FROM ctrl_alert WHERE name = 'day_incomplete'", "resolved")
	gateway.stop()
}

func TestTheManualsDayCloses(t *testing.T) {
	t.Parallel()
	const page = "docs/feeds/reconcile.md"
	s := sqliteSite(t)
	s.must(os.Mkdir(filepath.Join(s.dir, "feeds"), 0o700))
	s.write("feeds/tills.yaml", s.example(page, "yaml"))
	printed := follow(t, page, s.dir)
	for line := range strings.Lines(strings.Join(examples(t, page, "text"), "")) {
		if !strings.Contains(printed, line) {
			t.Errorf("%q is not in:\n%s", line, printed)
		}
	}
}
