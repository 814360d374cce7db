package sinktest

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const updateVariable = "UPDATE_GOLDEN"

// Golden compares text with a file. With UPDATE_GOLDEN=1 in the environment it writes the file first.
func Golden(t testing.TB, path, text string) {
	t.Helper()
	if os.Getenv(updateVariable) == "1" {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(text, "\n")); diff != "" {
		t.Errorf("%s differs (-want +got); if that is meant, run the test with %s=1:\n%s", path, updateVariable, diff)
	}
}
