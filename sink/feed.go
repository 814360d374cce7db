package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var feedTable = dialect.Table{Name: "ctrl_feed", PrimaryKey: []string{"feed"}, Columns: slices.Concat(
	required(nameType, "feed"), required(numberType, "feed_version, commit_no, pruned_commit_no, pruned_bucket_id"),
	optional(timestampType, "pruned_latest_record, pruned_delivered_at"),
	required(numberType, tallyColumns+", pruned_message_count"), optional(numberType, withdrawnColumns),
	optional(numberType, "bucket_size, reject_floor, sampled_bucket_id"), optional(timestampType, "committed_at, behind_since"),
)}

// Feed is one stored version of a feed. Once another is stored, its work fails with ErrFeedChanged.
type Feed struct {
	*schema.Feed
	Version int64

	store      *Store
	staging    dialect.Table // with the columns of earlier versions too
	deliverers []*Deliverer
	tight      []tightTable
	keyRules   atomic.Pointer[keyRules]
}

// Feed returns the current version of a feed. Its Source and Bucket are zero: each gateway has its own.
func (s *Store) Feed(ctx context.Context, name string) (*Feed, error) {
	var feed *Feed
	// Under the ledger's lock, the version, its columns and its deliverers belong together.
	err := s.transact(ctx, patient, func(tx *transaction) (err error) {
		if err := tx.lockLedger(ctx, name); err != nil {
			return err
		}
		feed, err = s.readFeed(ctx, tx.sqlRunner, name)
		return err
	})
	return feed, err
}

func (s *Store) readFeed(ctx context.Context, r sqlRunner, name string) (*Feed, error) {
	f := &Feed{store: s}
	var definition string
	err := r.one(ctx, `SELECT v.feed_version, `+r.dialect.Long("v.definition")+` FROM ctrl_feed f
		JOIN ctrl_feed_version v ON v.feed = f.feed AND v.feed_version = f.feed_version WHERE f.feed = ?`, args{name}, &f.Version, &definition)
	if errors.Is(err, errNoRow) {
		return nil, fmt.Errorf("%s: %w", name, ErrUnknownFeed)
	}
	if err != nil {
		return nil, err
	}
	if f.Feed, err = schema.ParseDefinition(unwrapDefinition(definition)); err != nil {
		return nil, refusal(fmt.Sprintf(
			"version %d of feed %s was stored by a newer Bucketgate; upgrade this one: %v", f.Version, name, err))
	}
	f.tight = tightTables(s.dialect, f.Feed)
	if err := f.readStaging(ctx, r); err != nil {
		return nil, err
	}
	return f, f.readDeliverers(ctx, r)
}

func (f *Feed) readStaging(ctx context.Context, r sqlRunner) error {
	f.staging = tablesOf(r.dialect, f.Feed)[0].Table
	recorded, err := recordedColumns(ctx, r, f.staging.Name)
	current := namesOf(f.staging.Columns)
	for _, c := range recorded {
		if !slices.Contains(current, c.Name) {
			f.staging.Columns = append(f.staging.Columns, c)
		}
	}
	return err
}

func (f *Feed) readDeliverers(ctx context.Context, r sqlRunner) error {
	for i := range f.Feed.Deliverers {
		d := &Deliverer{Deliverer: &f.Feed.Deliverers[i], feed: f}
		d.target = newTarget(r.dialect, f.Feed, d.Deliverer)
		if err := r.one(ctx, "SELECT deliverer_id FROM ctrl_deliverer WHERE name = ? AND feed = ?", args{d.Name, f.Name}, &d.id); err != nil {
			return fmt.Errorf("deliverer %s: %w", d.Name, err)
		}
		f.deliverers = append(f.deliverers, d)
	}
	return nil
}

// Deliverers returns the feed's deliverers, in file order.
func (f *Feed) Deliverers() []*Deliverer { return f.deliverers }

// lockLedger keeps the feed's buckets from committing, and its definition from changing, until the transaction ends.
func (tx *transaction) lockLedger(ctx context.Context, feed string) error {
	return tx.exec(ctx, "UPDATE ctrl_feed SET commit_no = commit_no WHERE feed = ?", feed)
}

func (f *Feed) checkVersion(ctx context.Context, r sqlRunner) error {
	var version int64
	if err := r.one(ctx, "SELECT feed_version FROM ctrl_feed WHERE feed = ?", args{f.Name}, &version); err != nil {
		return err
	}
	if version != f.Version {
		return ErrFeedChanged
	}
	return nil
}
