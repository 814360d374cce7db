package e2e

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repository = os.DirFS("../../..")
	codeBlock  = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	codeSpan   = regexp.MustCompile("`([^`]+)`")
)

func manualPages(t *testing.T) []string {
	t.Helper()
	pages := []string{"README.md"}
	for _, pattern := range []string{"docs/*.md", "docs/*/*.md"} {
		found, err := fs.Glob(repository, pattern)
		if err != nil || len(found) == 0 {
			t.Fatalf("%s: %d pages, error %v", pattern, len(found), err)
		}
		pages = append(pages, found...)
	}
	return pages
}

func readPage(t *testing.T, page string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, page)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// prose is a page without its blocks of code.
func prose(t *testing.T, page string) string {
	t.Helper()
	return codeBlock.ReplaceAllString(readPage(t, page), "")
}

// matches returns the first group of each match.
func matches(pattern *regexp.Regexp, text string) (groups []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

// anchors returns the anchors that GitHub generates for a page's headings.
func anchors(t *testing.T, page string) []string {
	t.Helper()
	headings, punctuation := matches(regexp.MustCompile(`(?m)^#+ (.+)$`), prose(t, page)), regexp.MustCompile(`[^\w -]`)
	for i, heading := range headings {
		headings[i] = strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	}
	return headings
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	relativeLink := regexp.MustCompile(`\]\(([^):]+)\)`)
	for _, page := range manualPages(t) {
		if page != "README.md" && !strings.Contains(readPage(t, "README.md"), "]("+page+")") {
			t.Errorf("the README does not list %s", page)
		}
		for _, link := range matches(relativeLink, prose(t, page)) {
			target := page
			file, anchor, _ := strings.Cut(link, "#")
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s: %v", page, link, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s, which is no heading", page, link)
			}
		}
	}
}

// The keys come from feed.schema.json, which other tests compare with the parser.
func TestTheFeedReferenceNamesEveryKey(t *testing.T) {
	t.Parallel()
	var editorSchema any
	if err := json.Unmarshal([]byte(readPage(t, "docs/feed.schema.json")), &editorSchema); err != nil {
		t.Fatal(err)
	}
	keys := keysIn(editorSchema)
	if len(keys) == 0 {
		t.Fatal("the schema has no keys")
	}
	named := matches(regexp.MustCompile(`(\w+)`), strings.Join(matches(codeSpan, prose(t, "docs/feeds.md")), " "))
	for _, key := range keys {
		if !slices.Contains(named, key) {
			t.Errorf("docs/feeds.md does not name the key %s", key)
		}
	}
}

func keysIn(schema any) (keys []string) {
	children, _ := schema.([]any)
	if object, ok := schema.(map[string]any); ok {
		properties, _ := object["properties"].(map[string]any)
		keys, children = slices.Collect(maps.Keys(properties)), slices.Collect(maps.Values(object))
	}
	for _, child := range children {
		keys = append(keys, keysIn(child)...)
	}
	return keys
}

func TestTheManualListsEveryCommandWithJustItsFlags(t *testing.T) {
	t.Parallel()
	expectDocumented(t, readPage(t, "docs/commands.md"), nil)
}

// expectDocumented compares the help of a command, or of those under it, with its row in the manual.
func expectDocumented(t *testing.T, manual string, command []string) {
	t.Helper()
	name := strings.Join(command, " ")
	help, err := exec.CommandContext(t.Context(), binary, append(slices.Clone(command), "--help")...).Output()
	if err != nil {
		t.Fatalf("%s --help: %v", name, err)
	}
	_, usage, _ := strings.Cut(string(help), "\nUsage:")
	if strings.Contains(usage, "[command]") {
		subcommands := matches(regexp.MustCompile(`(?m)^  ([\w-]+) +[A-Z]`), usage)
		if len(subcommands) == 0 {
			t.Errorf("found no command in:%s", usage)
		}
		for _, sub := range subcommands {
			if sub != "help" && sub != "completion" { // cobra's own
				expectDocumented(t, manual, append(slices.Clone(command), sub))
			}
		}
		return
	}
	if !strings.Contains(usage, "\nExamples:") {
		t.Errorf("%s --help has no example", name)
	}
	row := regexp.MustCompile("(?m)^\\| \\[?`" + name + "\\b[^`]*`").FindString(manual)
	documented := append(matches(regexp.MustCompile(`--([\w-]+)`), row), "help")
	flags := matches(regexp.MustCompile(`(?m)^ +(?:-\w, )?--([\w-]+)`), usage)
	slices.Sort(documented)
	if slices.Sort(flags); row == "" || !slices.Equal(documented, flags) {
		t.Errorf("%s has the flags %q, and in docs/commands.md the row %q", name, flags, row)
	}
}
