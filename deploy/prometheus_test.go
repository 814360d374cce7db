package deploy_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

func TestTheAlertRulesPassPromtool(t *testing.T) {
	needProgram(t, "promtool")
	output, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", "prometheus/rules_test.yaml").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestEveryAlertRuleHasARunbookEntryAndATest(t *testing.T) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations struct{ Runbook string }
			}
		}
	}
	if err := yaml.Unmarshal([]byte(read(t, "prometheus/rules.yaml")), &file); err != nil || len(file.Groups) == 0 {
		t.Fatalf("found no rules: %v", err)
	}
	tests := read(t, "prometheus/rules_test.yaml")
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			page, anchor, _ := strings.Cut(rule.Annotations.Runbook, "#")
			_, entry, _ := strings.Cut(read(t, "../"+page), "\n### "+anchor+"\n")
			if entry, _, _ = strings.Cut(entry, "\n#"); !strings.Contains(entry, "`"+rule.Alert+"`") {
				t.Errorf("%s: the entry %s is missing, or does not name it", rule.Alert, rule.Annotations.Runbook)
			}
			if !strings.Contains(tests, "- alertname: "+rule.Alert+"\n") {
				t.Errorf("%s: no test sees it fire", rule.Alert)
			}
		}
	}
}
