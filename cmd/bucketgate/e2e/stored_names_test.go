package e2e

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// namesFile lists the names that users of a release may depend on. The config package's tests compare its variables
// with the settings.
const namesFile = "names.txt"

func TestTheNamesOfAReleaseStay(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release string) {
		t.Helper()
		s := sqliteSite(t)
		promised := s.read(filepath.Join(release, namesFile))
		names := s.publicNames(release)
		for line := range strings.Lines(promised) {
			if name := strings.TrimSpace(line); !slices.Contains(names, name) {
				t.Errorf("gone: %s", name)
			}
		}
	})
}

// publicNames lists the names that the program has now, as it shows them on a release's fixture.
func (s *site) publicNames(release string) []string {
	s.t.Helper()
	s.openStored(release)
	s.run("resume", "sales", "terminal_days")
	s.run("run", "--drain", "sales") // first, since another feed reads what it publishes
	s.run("run", "--drain")
	names := slices.Concat(s.commandNames(), s.documentedNames(), s.reportNames(), s.servedNames(), s.columnNames(), s.changeNames())
	slices.Sort(names)
	return slices.Compact(names)
}

// commandNames asks for a command's flags and subcommands as a shell's completion does.
func (s *site) commandNames(command ...string) (names []string) {
	s.t.Helper()
	for _, start := range []string{"--", ""} {
		offered := s.run(slices.Concat([]string{"__complete"}, command, []string{start})...)
		for _, word := range matches(regexp.MustCompile(`(?m)^(\S+)\t`), offered) {
			if word == "help" || word == "--help" {
				continue
			}
			longer := append(slices.Clone(command), word)
			names = append(names, "command "+strings.Join(longer, " "))
			if !strings.HasPrefix(word, "-") {
				names = append(names, s.commandNames(longer...)...)
			}
		}
	}
	return names
}

// documentedNames reads variables and feed keys from manual pages, which other tests compare with the code.
func (s *site) documentedNames() (names []string) {
	s.t.Helper()
	manual := s.read("../../../docs/configuration.md")
	for _, variable := range matches(regexp.MustCompile("(?m)^\\| `(BUCKETGATE_\\w+)`"), manual) {
		names = append(names, "variable "+variable)
	}
	feedSchema := s.read("../../../docs/feed.schema.json")
	property := regexp.MustCompile(`\.properties\.(\w+)$`)
	for _, path := range s.jsonPaths("", string(feedSchema)) {
		if match := property.FindStringSubmatch(path); match != nil {
			names = append(names, "feed key "+match[1])
		}
	}
	return names
}

func (s *site) reportNames() []string {
	s.t.Helper()
	return s.jsonNames("backup", "buckets", "capture plan stock", "check", "clean", "rejects list sales", "schema plan", "status", "verify", "version")
}

// changeNames runs the commands that change what the others report.
func (s *site) changeNames() []string {
	s.t.Helper()
	s.write("prices.csv", firstPrices) // loaded already
	s.write("later.csv", laterPrices)
	s.write("sale.jsonl", salesOfDay(5)[0])
	s.dropDay("fact_sales", "ts", "2020-03-01")
	return s.jsonNames("restore fact_sales_20200301", "retract 1", "replay 1", "rejects replay sales",
		"load prices prices.csv later.csv", "publish sales sale.jsonl")
}

// jsonNames runs commands with --json, in order, and lists the keys that they print.
func (s *site) jsonNames(commands ...string) (names []string) {
	s.t.Helper()
	for _, command := range commands {
		names = append(names, s.jsonPaths("json "+command+" ", s.run(strings.Fields(command+" --json")...))...)
	}
	return names
}

func (s *site) servedNames() (names []string) {
	s.t.Helper()
	gateway := s.gateway()
	defer gateway.stop()
	gateway.awaitPage("/metrics", http.StatusOK, "bucketgate_database_used_bytes") // the first forecast is made after the start
	for _, route := range []string{"/", "/healthz", "/readyz", "/metrics", "/api/status", "/api/buckets", "/api/forecast"} {
		body := gateway.awaitPage(route, http.StatusOK, "")
		names = append(names, "route "+route)
		if strings.HasPrefix(route, "/api/") {
			names = append(names, s.jsonPaths("json "+route+" ", body)...)
		}
		for _, metric := range matches(regexp.MustCompile(`(?m)^# TYPE (bucketgate_.*)`), body) {
			names = append(names, "metric "+metric)
		}
	}
	return names
}

// columnNames lists the columns in a new database, since an old one keeps obsolete columns. It skips internal tables,
// which may change.
func (s *site) columnNames() []string {
	s.t.Helper()
	fresh := s.afterLoss()
	fresh.run("schema", "apply")
	columns := strings.Split(fresh.query(`SELECT 'column ' || t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type IN ('table', 'view') AND t.name NOT GLOB 'bg_*' AND t.name NOT GLOB 'sqlite_*'`), ", ")
	manual := s.read("../../../docs/tables.md")
	_, internal, _ := strings.Cut(manual, "\n## Internal tables\n")
	return slices.DeleteFunc(columns, func(column string) bool {
		table, _, _ := strings.Cut(strings.TrimPrefix(column, "column "), ".")
		return strings.Contains(internal, "\n- `"+table+"`: ")
	})
}

// jsonPaths returns the path of every key in a document, each with the prefix.
func (s *site) jsonPaths(prefix, document string) (paths []string) {
	s.t.Helper()
	var root any
	s.must(json.Unmarshal([]byte(document), &root))
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				paths = append(paths, path+"."+key)
				walk(path+"."+key, member)
			}
		case []any:
			for _, element := range value {
				walk(path+"[]", element)
			}
		}
	}
	walk(prefix, root)
	return paths
}
