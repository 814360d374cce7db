package selftest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/gateway/builtin"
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
	// Some types, such as json, are not a kind of their own. The parser lists them all when it refuses an unknown one.
	_, err := builtin.Parser.Parse("f", []byte("name: f\nsource: {mq: {queue: Q}}\ncolumns: {c: unheard}"))
	_, listed, found := strings.Cut(fmt.Sprint(err), "use one of: ")
	if !found {
		t.Fatalf("the parser lists no types: %v", err)
	}
	baseName := func(typ string) string { return regexp.MustCompile(`\w+`).FindString(typ) }
	for _, typ := range append(strings.Split(listed, ", "), value.KindNames()...) {
		if !slices.ContainsFunc(samples, func(s sample) bool { return baseName(s.typ) == baseName(typ) }) {
			t.Errorf("the self-test sends no %s; add a column to samples", typ)
		}
	}
}
