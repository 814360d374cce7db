package replayer

import (
	"context"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/builtin"
	"github.com/bucketgate/bucketgate/sink/control"
)

func TestAReplayDeliversBetweenFeedsOnlyWhereOrderMatters(t *testing.T) {
	const joinsItems = "{kind: fact, columns: [n], dimensions: {dim_item: {key: [n]}}}"
	feeds := map[rune]*control.Feed{}
	for name, deliverer := range map[rune]string{
		'a': "fact_a: " + joinsItems,
		'b': "fact_b: " + joinsItems,
		'm': "dim_item: {kind: dimension, key: [n], attributes: [label]}",
		's': "own: {kind: sql, sql: 'INSERT INTO t SELECT n FROM {bucket}'}",
	} {
		text := "name: " + string(name) + "\nsource: {mq: {queue: Q}}\ncolumns: {n: int, label: text(8)}\ndeliver: {" + deliverer + "}"
		feed, err := builtin.Parser.Parse("feed.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		feeds[name] = &control.Feed{Feed: feed}
	}
	// A lower-case letter stages a bucket of that feed. A capital delivers the feed, or drains it if a ! is added.
	for buckets, want := range map[string]string{
		"abab":                  "abab",
		"amma":                  "aAmmMa",
		"asa":                   "aAsSa",
		strings.Repeat("a", 17): strings.Repeat("a", 16) + "A!a",
	} {
		var got strings.Builder
		logAs := func(suffix string) func(context.Context, *control.Feed) error {
			return func(_ context.Context, feed *control.Feed) error {
				got.WriteString(strings.ToUpper(feed.Name) + suffix)
				return nil
			}
		}
		staged := newStaging(Loops{Deliver: logAs(""), Drain: logAs("!")})
		for _, name := range buckets {
			if err := staged.makeRoomFor(t.Context(), feeds[name]); err != nil {
				t.Fatal(err)
			}
			staged.add(feeds[name])
			got.WriteRune(name)
		}
		if got.String() != want {
			t.Errorf("buckets %s: got %s, want %s", buckets, &got, want)
		}
	}
}
