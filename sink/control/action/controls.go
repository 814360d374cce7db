package action

import (
	"context"
	"fmt"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

// StagedBytes is what staging holds, as the bucket log counts it, of the feed f in ctrl_feed.
const StagedBytes = "(SELECT SUM(s.byte_count) FROM ctrl_bucket s WHERE s.feed = f.feed AND " + bucketlog.IsStaged + ")"

// Controls are what bears on every loader of a feed.
type Controls struct {
	BucketSize  schema.BucketSize // as set; zero if none
	pausedBy    Verb              // Pause, or else Brake, or else empty
	stagedBytes int64
}

// ControlColumns are the Controls of the feed f in ctrl_feed.
const ControlColumns = `COALESCE(f.bucket_size, 0),
	COALESCE((SELECT MAX(a.verb) FROM ctrl_action a WHERE a.feed = f.feed AND a.in_force = 1 AND a.deliverer = ''), ''), ` + StagedBytes

func (c *Controls) Fields() []any { return []any{&c.BucketSize, &c.pausedBy, &c.stagedBytes} }

// ReadControls is for a loader that has no ledger open. One that has gets them with each Refresh.
func ReadControls(ctx context.Context, f *control.Feed) (c Controls, err error) {
	if err := f.Store.Read.One(ctx, "SELECT "+ControlColumns+" FROM ctrl_feed f WHERE feed = ?", sqldb.Args{f.Name}, c.Fields()...); err != nil {
		return c, fmt.Errorf("read the pauses and brakes: %w", err)
	}
	return c, nil
}

// Hold says why the feed may take no message now, or nothing. A stagingCap of zero is none.
// HoldRejects comes last, since not every source heeds it.
func (c Controls) Hold(stagingCap int64) HoldKind {
	switch {
	case c.pausedBy == Paused:
		return HoldPaused
	case OverCap(c.stagedBytes, stagingCap):
		return HoldStaging
	case c.pausedBy == Braked:
		return HoldRejects
	default:
		return ""
	}
}

func OverCap(staged, stagingCap int64) bool { return stagingCap > 0 && staged >= stagingCap }

// forgetRejects makes the brake count anew.
func forgetRejects(ctx context.Context, tx *sqldb.Tx, feed string) error {
	return tx.Exec(ctx, "UPDATE ctrl_feed SET reject_floor = NULL WHERE feed = ?", feed)
}

// HoldKind is a reason why not all of a feed's messages move.
type HoldKind string

// The kinds of hold.
const (
	HoldPaused   HoldKind = "paused" // on an operator's word
	HoldRejects  HoldKind = "reject_brake"
	HoldStaging  HoldKind = "staging_brake"
	HoldShedding HoldKind = "shedding"
)
