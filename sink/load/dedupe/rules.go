package dedupe

import (
	"context"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// keyRules say how each version of a feed made its keys.
type keyRules struct {
	current   *bucketer.KeyRule
	byVersion map[int64]*bucketer.KeyRule
	retired   []retiredRule // newest first
	within    time.Duration // of the latest version that has dedupe
	// pinnedSince is when the cleaner began to pin the keys of rejects under the current rule. It is zero if it always
	// has.
	pinnedSince time.Time
}

type retiredRule struct {
	*bucketer.KeyRule
	until time.Time
}

// readKeyRules queries the database only the first time, because earlier versions never change.
func (k *Keys) readKeyRules(ctx context.Context, r sqldb.Runner) (*keyRules, error) {
	if rules := k.keyRules.Load(); rules != nil {
		return rules, nil
	}
	rules := &keyRules{current: bucketer.NewKeyRule(k.feed.Feed, k.feed.Feed), byVersion: map[int64]*bucketer.KeyRule{}}
	var version int64
	var createdAt, replacedAt time.Time
	var definition string
	query := "SELECT feed_version, created_at, " + r.Dialect.Long("definition") +
		" FROM ctrl_feed_version WHERE feed = ? AND feed_version <= ? ORDER BY feed_version DESC"
	err := r.Each(ctx, query, sqldb.Args{k.feed.Name, k.feed.Version}, []any{&version, &createdAt, &definition},
		func() error {
			// The keys of a version that cannot be read count as the current one's.
			feed, err := k.feed.Store.Parser.ParseDefinition(control.UnwrapDefinition(definition))
			if err == nil && feed.Dedupe != nil {
				rule := bucketer.NewKeyRule(k.feed.Feed, feed)
				rules.byVersion[version], rules.retired = rule, append(rules.retired, retiredRule{rule, replacedAt})
				if rules.within == 0 {
					rules.within = feed.Dedupe.Within
				}
			}
			rule, isFormat1 := rules.byVersion[version], control.UnwrapDefinition(definition) == definition
			if rules.pinnedSince.IsZero() && (isFormat1 || rule == nil || !rule.SameKey(rules.current)) {
				rules.pinnedSince = replacedAt
			}
			replacedAt = createdAt
			return nil
		})
	if err != nil {
		return nil, err
	}
	k.keyRules.Store(rules)
	return rules, nil
}

// since returns the current rule, and one for each other key that the feed has had since a time.
func (rules *keyRules) since(t time.Time) []*bucketer.KeyRule {
	distinct := []*bucketer.KeyRule{rules.current}
	for _, rule := range rules.retired {
		if rule.until.After(t) && len(rule.Columns()) > 0 && !slices.ContainsFunc(distinct, rule.SameKey) {
			distinct = append(distinct, rule.KeyRule)
		}
	}
	return distinct
}
