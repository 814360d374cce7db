package builtin

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/problem"
)

const natsHead = "name: f\nsource: {nats: {stream: S, subject: s}}\n"

const head = "name: f\nsource: {mq: {queue: Q}}\n"

func mustParse(tb testing.TB, text string) *schema.Feed {
	tb.Helper()
	feed, err := Parser.Parse("f.yaml", []byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	return feed
}

// wantProblems checks that err has exactly one problem for each wanted text, in order.
func wantProblems(t *testing.T, err error, want ...string) {
	t.Helper()
	problems, _ := errors.AsType[problem.List](err)
	if !slices.EqualFunc(problems, want, func(p problem.Problem, text string) bool { return strings.Contains(p.String(), text) }) {
		t.Errorf("got:\n%v\nwant %q", err, want)
	}
}
