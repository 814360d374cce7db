package target

import (
	"context"
	"time"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// These interfaces are optional. A kind should assert at compile time those that its target implements.

// TableOwner is a target with tables that package migrate creates, and extends when the feed changes.
type TableOwner interface {
	Tables() []layout.Table
}

// ViewOwner is a target with views over its tables, which package migrate keeps up to date.
type ViewOwner interface {
	Views() []layout.View
}

// Backfiller is a target whose stored rows may need updating when its feed changes.
type Backfiller interface {
	// Backfill returns statements that run after the tables have been altered. It must change nothing itself.
	Backfill(ctx context.Context, catalog sqldb.Runner, history History) ([]string, error)
}

// History is what the database has stored of a feed before a change.
type History struct {
	Feed     string
	Versions []control.Version // oldest first
	// Upgrading says that the tables are still in the format of an earlier release.
	Upgrading bool
}

// Preparer is a target with work that cannot be part of the delivery's transaction, such as DDL.
type Preparer interface {
	// Prepare runs before each try to deliver a bucket, so it must be safe to repeat.
	Prepare(ctx context.Context, rows Staged) error
}

// Ordered is a target whose result may depend on the order of the buckets.
type Ordered interface {
	// KeepsOrder reports whether it does. If so, no bucket overtakes another, even one that is failing.
	KeepsOrder() bool
}

// Permanent is a target that may be unable to retract rows, so that delivering a bucket again would duplicate them.
// Such a delivery stays done, and a replay skips the deliverer.
type Permanent interface {
	// WhyPermanent tells the operator why a bucket's rows stay. It is empty if they can be retracted.
	WhyPermanent(b bucketlog.Bucket) string
}

// Verifier is a target that `bucketgate verify` can check.
type Verifier interface {
	// Verify compares the target with the ledger, and describes each mismatch. Gateways may be delivering meanwhile.
	Verify(ctx context.Context, r sqldb.Runner, feed *control.Feed, deliverer int64) (mismatches []string, err error)
}

// PeriodVerifier is a Verifier that needs a check of its own for a period, in addition to the comparison of each
// bucket's rows and sums.
type PeriodVerifier interface {
	// VerifyPeriod makes that check on the rows of a range of event times.
	VerifyPeriod(ctx context.Context, r sqldb.Runner, from, to time.Time) (mismatches []string, err error)
}

// Follower is a target that reads a fact's rows instead of staging.
type Follower interface {
	// Follow runs in the transaction that has corrected the fact's rows of some buckets, without the deliverer's lock.
	Follow(ctx context.Context, tx *sqldb.Tx, feed *control.Feed, buckets []int64) error
}

// PartialVerifier is a Verifier that can describe what it leaves unchecked.
type PartialVerifier interface {
	Verifier
	// Unverified completes the sentence "verify has not checked ...".
	Unverified() string
}

// Guest is a target that uses tables which Bucketgate did not create.
type Guest interface {
	// Access lists the rights that it needs on them.
	Access() []dialect.Access
	// Mismatches describes each way in which those tables do not fit the feed.
	Mismatches(ctx context.Context, r sqldb.Runner) ([]string, error)
}

// Pruner is a target that stores data only to be able to retract a bucket.
type Pruner interface {
	// Prune runs when the buckets up to an id leave the bucket log. They can no longer be retracted.
	Prune(ctx context.Context, tx *sqldb.Tx, feed *control.Feed, lastBucket int64) error
}

// Grower is a target that counts towards the forecast of disk space.
type Grower interface {
	// Growth returns the table that grows with each bucket. Unless it gains a row for each row delivered, its rows
	// are counted by their bucket_id, which then needs an index.
	Growth() (table dialect.Table, rowForRow bool)
}
