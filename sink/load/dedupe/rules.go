package dedupe

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// Keys is a feed's dedupe keys in the database. It is safe for concurrent use.
type Keys struct {
	*control.Feed
	keyRules atomic.Pointer[keyRules]
}

// NewKeys connects to nothing.
func NewKeys(f *control.Feed) *Keys { return &Keys{Feed: f} }

// keyRules say how the versions of a feed made the keys that may be stored.
type keyRules struct {
	current   *bucketer.KeyRule
	byVersion map[int64]*bucketer.KeyRule
	retired   []retiredRule // newest first
	within    time.Duration // of the latest version that has dedupe
	// pinnedSince is when the cleaner began to keep the current keys that rejects need. It is zero if it always has.
	pinnedSince time.Time
}

type retiredRule struct {
	*bucketer.KeyRule
	until time.Time
}

// readKeyRules asks the database only the first time, since earlier versions never change.
func (f *Keys) readKeyRules(ctx context.Context, r sqldb.Runner) (*keyRules, error) {
	if rules := f.keyRules.Load(); rules != nil {
		return rules, nil
	}
	rules := &keyRules{current: bucketer.NewKeyRule(f.Feed.Feed, f.Feed.Feed), byVersion: map[int64]*bucketer.KeyRule{}}
	var version int64
	var createdAt, replacedAt time.Time
	var definition string
	query := "SELECT feed_version, created_at, " + r.Dialect.Long("definition") +
		" FROM ctrl_feed_version WHERE feed = ? AND feed_version <= ? ORDER BY feed_version DESC"
	err := r.Each(ctx, query, sqldb.Args{f.Name, f.Version}, []any{&version, &createdAt, &definition}, func() error {
		// The keys of a version that cannot be read count as the current one's.
		if feed, err := f.Store.Parser.ParseDefinition(control.UnwrapDefinition(definition)); err == nil && feed.Dedupe != nil {
			rule := bucketer.NewKeyRule(f.Feed.Feed, feed)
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
	f.keyRules.Store(rules)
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
