package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/replayer"
	"github.com/bucketgate/bucketgate/gateway/internal/source/replay"
	"github.com/bucketgate/bucketgate/sink"
)

func (a *app) replayRejectsCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "replay FEED",
		Short: "Run a feed's rejects through its current file",
		Long: `Apply the feed file, run every reject through it, and deliver those that now load. The others stay
rejects, with their new reasons. Each message loads once, whatever crashes or runs beside it.`,
		Example: `  bucketgate rejects replay sales`,
		Args:    argsAsInUse,
		RunE:    a.configured(a.replayRejects),
	})
}

func (a *app) replayRejects(ctx context.Context, args []string) error {
	feed, err := a.loadingFeed(args[0])
	if err != nil {
		return err
	}
	store, err := a.openWarehouse(ctx, sink.ReadWrite)
	if err != nil {
		return err
	}
	defer store.Close()
	last, err := store.LastRejected(ctx, feed.Name)
	if err != nil {
		return err
	}
	if last > 0 && feed.Dedupe != nil && a.settings.ArchiveDir != "" {
		current, err := store.Register(ctx, feed)
		if err != nil {
			return err
		}
		if err := replayer.RecallKeys(ctx, current, a.settings.ArchiveDir); err != nil {
			return err
		}
	}
	// Even with no reject left, there may be buckets of a replay that was cut short.
	taken, err := a.drain(ctx, store, feed, replay.Source{Store: store, Feed: feed.Name, LastBucket: last})
	if err != nil && taken.Messages == 0 {
		return err
	}
	result := struct {
		Feed string `json:"feed"`
		bucketer.Tally
	}{feed.Name, taken}
	return errors.Join(err, a.report(result, func(t *table) {
		if taken.Messages == 0 {
			t.linef("%s: no rejects to replay", feed.Name)
			return
		}
		t.linef("%s: replayed %s", feed.Name, balance(taken))
	}))
}
