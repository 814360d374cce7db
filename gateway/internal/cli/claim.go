package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/gateway/internal/sizing"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/sink"
)

func (a *app) claimCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "claim FEED",
		Short: "Give a feed's NATS consumer to this warehouse",
		Long: `Give a feed's NATS consumer to this warehouse. A consumer feeds one warehouse, so a gateway refuses it when
its database is new, is a copy or has been set back. After this command it is the gateways of any other
warehouse that are refused. A consumer with another subject, or one that could lose messages, is replaced.

Gateways then load whatever the stream still holds and this warehouse lacks. What the stream no longer
holds can only come from the archive.`,
		Example: `  bucketgate claim sales`,
		Args:    argsAsInUse,
		RunE:    a.configured(func(ctx context.Context, args []string) error { return a.claim(ctx, args[0]) }),
	}
}

func (a *app) claim(ctx context.Context, arg string) error {
	feed, err := a.feed(arg)
	if err != nil {
		return err
	}
	q := a.openQueues(queues.Send)
	defer q.Close()
	src, err := q.Source(ctx, feed)
	if err != nil {
		return err
	}
	claimable, ok := src.(source.Claimable)
	if !ok {
		return mistakef("feed %s reads %s, and only a NATS consumer can be claimed", feed.Name, queues.Describe(feed))
	}
	store, err := a.openStore(sink.ReadWrite)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := store.Prepare(ctx); err != nil {
		return a.databaseError(err)
	}
	needs := sizing.Needs(a.settings, sizing.Limits(a.settings, feed, 0).Limits)
	needs.Ledger = store.ReceiptLog(feed.Name)
	outcome, err := claimable.Claim(ctx, needs)
	if err != nil {
		return err
	}
	t := newTable(a.Stdout)
	t.linef("%s: %s", feed.Name, outcome)
	return t.Flush()
}
