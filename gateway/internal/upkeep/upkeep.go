// Package upkeep looks after the partitions of a feed's facts. It is a loop apart from the cleaner's, since building an
// index or splitting a partition can take long.
package upkeep

import (
	"context"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/gateway/internal/report"
	"github.com/bucketgate/bucketgate/sink"
)

const (
	// splitWait is how long a partition's copy is kept ready while queries leave no moment to put it in place.
	splitWait = 10 * time.Minute
	// detachDelay is the pause between looks at partitions that the database is still detaching.
	detachDelay = 250 * time.Millisecond
	logInterval = 10 * time.Minute
)

// Keeper looks after one feed.
type Keeper struct {
	Store    *sink.Store
	Feed     *sink.Feed
	Proof    sink.BackupProof
	Interval time.Duration
	Retrier  *loop.Retrier
	Log      *zap.Logger
}

// Run works until ctx ends. In a drain it waits until delivered is closed, and makes one pass.
func (k *Keeper) Run(ctx context.Context, delivered <-chan struct{}) error {
	wait := splitWait
	if delivered != nil {
		select {
		case <-delivered:
			wait = 0
		case <-ctx.Done():
		}
	}
	if !k.Feed.NeedsUpkeep() {
		return nil
	}
	blockedLog, problemLog := rate.Sometimes{Interval: logInterval}, rate.Sometimes{Interval: logInterval}
	return k.Retrier.Run(ctx, func(ctx context.Context) error {
		for {
			done, err := Pass(ctx, k.Feed, wait, k.Proof)
			k.logChanges(done)
			if err != nil {
				return err
			}
			if len(done.Blocked) > 0 {
				blockedLog.Do(func() {
					k.Log.Info("a query or another gateway locks partitions; the next pass tries again", zap.Strings("partitions", done.Blocked))
				})
			}
			failing := sink.Condition{Alert: report.UpkeepAlert, Firing: len(done.Problems) > 0, Message: strings.Join(done.Problems, "; ")}
			if failing.Firing {
				problemLog.Do(func() {
					k.Log.Error("partitions cannot be changed", zap.Strings("problems", done.Problems))
				})
			}
			if err := k.Store.SetAlert(ctx, k.Feed.Name, failing); err != nil {
				return err
			}
			k.Retrier.Working()
			if delivered != nil || !loop.Sleep(ctx, k.Interval) {
				return nil
			}
		}
	})
}

// Pass is sink.Feed.Upkeep, and waits for the drops that the database makes in the background.
func Pass(ctx context.Context, feed *sink.Feed, splitWait time.Duration, proof sink.BackupProof) (all sink.Upkeep, err error) {
	for {
		done, err := feed.Upkeep(ctx, splitWait, proof)
		all.Dropped, all.Indexed = append(all.Dropped, done.Dropped...), append(all.Indexed, done.Indexed...)
		all.Split, all.Missing = append(all.Split, done.Split...), append(all.Missing, done.Missing...)
		all.Blocked, all.Problems = done.Blocked, done.Problems
		if err != nil || !done.More || !loop.Sleep(ctx, detachDelay) {
			return all, err
		}
	}
}

func (k *Keeper) logChanges(done sink.Upkeep) {
	for _, change := range []struct {
		log        func(string, ...zap.Field)
		message    string
		partitions []string
	}{
		{k.Log.Info, "partitions past their age dropped", done.Dropped},
		{k.Log.Info, "complete partitions indexed", done.Indexed},
		{k.Log.Info, "hash partitions split in two", done.Split},
		{k.Log.Warn, "somebody has dropped or detached partitions; `bucketgate restore --help` says how to put them back", done.Missing},
	} {
		if len(change.partitions) > 0 {
			change.log(change.message, zap.Strings("partitions", change.partitions))
		}
	}
}
