package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// examples returns a page's blocks of code in a language.
func examples(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	for _, block := range codeBlock.FindAllStringSubmatch(readPage(t, page), -1) {
		if block[1] == language {
			blocks = append(blocks, block[2])
		}
	}
	return blocks
}

// example returns a page's first block of code in a language.
func (s *site) example(page, language string) string {
	s.t.Helper()
	return examples(s.t, page, language)[0]
}

// completeFeed gives an example the parts of a feed file that it lacks, from the feed of docs/getting-started.md.
func completeFeed(example string) string {
	lacks := func(key string) bool { return !strings.Contains("\n"+example, "\n"+key+":") }
	feed := regexp.MustCompile(`\$\{\w+_URL\}`).ReplaceAllString(example, "sqlite:application.db")
	if lacks("name") {
		feed += "name: sales\n"
	}
	if lacks("source") {
		feed += "source: {files: {path: incoming/*.csv}}\n"
	}
	if lacks("columns") {
		feed += "columns: {txn_id: bigint, terminal: text(32), ts: timestamp, qty: int, price: 'decimal(12,2)'}\nevent_time: ts\n"
	}
	if lacks("columns") && lacks("deliver") {
		feed += "deliver: {fact_sales: {kind: fact, columns: [txn_id, terminal, qty, price]}}\n"
	}
	return feed
}

// Without the loader role `check` tries no source. It still has the database read the examples' SQL.
func TestEveryFeedInTheManualPassesCheck(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("ROLES=deliverer", "SECRET_KEY="+firstKey)
		checked := 0
		for _, page := range manualPages(s.t) {
			if page == existingPage { // its feed needs tables, and has a test of its own
				continue
			}
			for i, example := range examples(s.t, page, "yaml") {
				s.run("check", s.write(fmt.Sprintf("%s-%d.yaml", filepath.Base(page), i+1), completeFeed(example)))
				checked++
			}
		}
		if checked == 0 {
			s.t.Error("found no feed in the manual")
		}
	})
}

// follow runs a page's shell examples that call bucketgate, in one folder, on the embedded database and queue. It
// returns their standard output.
func follow(t *testing.T, page, dir string) string {
	t.Helper()
	calls := regexp.MustCompile(`(?m)(^|\| )bucketgate `)
	blocks := slices.DeleteFunc(examples(t, page, "sh"), func(block string) bool { return !calls.MatchString(block) })
	shell := exec.CommandContext(t.Context(), "sh", "-ec", strings.Join(blocks, ""))
	var log strings.Builder
	shell.Dir, shell.Stderr = dir, &log
	shell.Env = []string{
		"PATH=" + filepath.Dir(binary) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"BUCKETGATE_HTTP_ADDR=off", "BUCKETGATE_NATS_LISTEN=127.0.0.1:0",
	}
	printed, err := shell.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", page, err, printed, &log)
	}
	return string(printed)
}

func TestTheReadmesFirstFeedRuns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "feeds"), 0o700); err != nil {
		t.Fatal(err)
	}
	feeds := examples(t, "README.md", "yaml")
	sales := slices.IndexFunc(feeds, func(feed string) bool { return strings.HasPrefix(feed, "name: sales\n") })
	if err := os.WriteFile(filepath.Join(dir, "feeds", "sales.yaml"), []byte(feeds[sales]), 0o600); err != nil {
		t.Fatal(err)
	}
	if printed := follow(t, "README.md", dir); !strings.Contains(printed, "terminal_hours (aggregate, priority 1): 1 row") {
		t.Errorf("the sale did not reach the aggregate:\n%s", printed)
	}
}

func TestGettingStartedPrintsWhatItShows(t *testing.T) {
	t.Parallel()
	const page = "docs/getting-started.md"
	printed, shown := follow(t, page, t.TempDir()), examples(t, page, "text")
	if len(shown) == 0 {
		t.Fatal("the page shows no output")
	}
	for line := range strings.Lines(strings.Join(shown, "")) {
		if !strings.Contains(printed, line) {
			t.Errorf("%q is not in:\n%s", line, printed)
		}
	}
}

func TestTheManualsSaleGetsAPriceThatArrivesLate(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		const page = "docs/feeds/dimensions.md"
		s.useFeed(s.example(page, "yaml"))
		s.load("bakery", s.write("first.jsonl", `{"kind":"recipe","at":"2026-03-01T06:00:00Z","loaf":"rye","price":3}
{"kind":"sale","at":"2026-03-01T12:00:00Z","loaf":"rye","count":1}
`))
		s.expect("SELECT COUNT(*) FROM fact_sale WHERE CAST(price AS real) = 3", "1")
		s.load("bakery", s.write("late.jsonl", `{"kind":"recipe","at":"2026-03-01T09:00:00Z","loaf":"rye","price":4}`+"\n"))
		s.expect("SELECT COUNT(*) FROM fact_sale WHERE CAST(price AS real) = 4", "1")
	})
}

func TestTheManualsFeedTestPasses(t *testing.T) {
	t.Parallel()
	const page = "docs/feeds/testing.md"
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "feeds"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "feeds", "refunds.yaml"), []byte(examples(t, page, "yaml")[0]), 0o600); err != nil {
		t.Fatal(err)
	}
	if printed := follow(t, page, dir); !strings.Contains(printed, "ok      feeds/tests/refunds/no-amount") {
		t.Errorf("the case did not pass:\n%s", printed)
	}
}

func TestTheManualsReceiptLoads(t *testing.T) {
	t.Parallel()
	const page = "docs/feeds/receipts.md"
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "feeds"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "feeds", "tills.yaml"), []byte(examples(t, page, "yaml")[0]), 0o600); err != nil {
		t.Fatal(err)
	}
	printed := follow(t, page, dir)
	if strings.Count(printed, `"trading_day":"2026-03-01"`) != 5 {
		t.Errorf("the preview does not show five rows of that day:\n%s", printed)
	}
	for line := range strings.Lines(examples(t, page, "text")[0]) {
		if !strings.Contains(printed, line) {
			t.Errorf("%q is not in:\n%s", line, printed)
		}
	}
}
