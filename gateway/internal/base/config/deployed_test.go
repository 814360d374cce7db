package config

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryVariableThatIsDeployedOrPromisedIsASetting(t *testing.T) {
	env, err := newEnvironment(&Settings{})
	if err != nil {
		t.Fatal(err)
	}
	variable := regexp.MustCompile(prefix + `(\w+)`)
	for _, pattern := range []string{
		"deploy/Dockerfile", "deploy/*/compose.yaml", "deploy/kubernetes/*.yaml", "deploy/systemd/*", "docs/operating/deploy.md",
		"cmd/bucketgate/e2e/testdata/stored/*/names.txt",
	} {
		paths, _ := filepath.Glob("../../../../" + pattern) // the patterns are well formed
		found := 0
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			for _, match := range variable.FindAllStringSubmatch(string(text), -1) {
				found++
				if name := match[1]; !slices.Contains(env.names, name) && !strings.HasPrefix(name, "TEST_") {
					t.Errorf("%s: %s is no setting", path, match[0])
				}
			}
		}
		if found == 0 {
			t.Errorf("found no variable in %s", pattern)
		}
	}
}
