package selftest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/schema/value"
)

// SetPatience shortens the wait for a failing gateway, for the length of a test.
func SetPatience(t *testing.T, limit time.Duration) {
	t.Helper()
	before := patience
	patience = limit
	t.Cleanup(func() { patience = before })
}

func TestEveryColumnTypeHasSamples(t *testing.T) {
	for _, kind := range value.KindNames() {
		hasKind := func(s sample) bool { return s.typ == kind || strings.HasPrefix(s.typ, kind+"(") }
		if !slices.ContainsFunc(samples, hasKind) {
			t.Errorf("the self-test sends no %s; add a column to samples", kind)
		}
	}
}
