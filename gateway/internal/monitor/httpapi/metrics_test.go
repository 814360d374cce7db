package httpapi

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile("../../../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestTheManualListsJustTheMetricsThatExist(t *testing.T) {
	_, section, _ := strings.Cut(read(t, "docs/operating.md"), "\n## Metrics\n")
	section, _, _ = strings.Cut(section, "\n#")
	documented, exported := map[string]string{}, map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|([^|]*)\\|").FindAllStringSubmatch(section, -1) {
		documented[row[1]] = strings.TrimSpace(strings.ReplaceAll(row[2], "`", ""))
	}
	for _, m := range metrics {
		exported[m.name] = strings.Join(m.labels, ", ")
		if strings.HasSuffix(m.name, "_total") != (m.kind == prometheus.CounterValue) {
			t.Errorf("%s: counters, and nothing else, end in _total", m.name)
		}
	}
	if diff := cmp.Diff(exported, documented); diff != "" {
		t.Errorf("metrics and their labels (-exported +documented):\n%s", diff)
	}
}

func TestTheAlertRulesUseOnlyMetricsThatExist(t *testing.T) {
	used := regexp.MustCompile(`bucketgate_(\w+)`).FindAllStringSubmatch(read(t, "deploy/prometheus/rules.yaml"), -1)
	for _, name := range used {
		if !slices.ContainsFunc(metrics, func(m *metric) bool { return m.name == name[1] }) {
			t.Errorf("there is no metric %s", name[0])
		}
	}
	if len(used) == 0 {
		t.Error("the rules use no metric")
	}
}
