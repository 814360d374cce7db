package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/sink"
)

func (a *app) acceptLossCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "accept-loss FEED",
		Short: "Record that a feed's lost messages are accounted for",
		Long: `Record that the messages which a feed has lost, or may have lost, are accounted for: sent again, or
written off. Until then the feed is unhealthy and fails verification. The loss is stored in ctrl_action, with
who accepted it, when and why. It brings no message back, and a later loss is reported anew.`,
		Example: `  bucketgate accept-loss sales --reason "the tills have sent Tuesday again"`,
	}
	author := withAuthor(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if err := argsAsInUse(cmd, args); err != nil {
			return err
		}
		if strings.TrimSpace(author().Reason) == "" {
			return errors.New("--reason is missing; say what became of the messages")
		}
		return nil
	}
	cmd.RunE = a.configured(func(ctx context.Context, args []string) error { return a.acceptLoss(ctx, args[0], author()) })
	return cmd
}

func (a *app) acceptLoss(ctx context.Context, arg string, author sink.Author) error {
	store, feed, err := a.openFeed(ctx, sink.ReadWrite, arg)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := a.recordGaps(ctx, store, arg); err != nil {
		return err
	}
	accepted, err := store.AcceptLoss(ctx, feed, author)
	if err != nil {
		return err
	}
	t := newTable(a.Stdout)
	if len(accepted) == 0 {
		t.linef("%s: there is no loss to accept", feed)
	} else {
		t.linef("%s: the loss is accepted", feed)
	}
	for _, line := range accepted {
		t.linef("  %s", line)
	}
	return t.Flush()
}

// recordGaps stores the gaps that `status` finds in the queue while no gateway reads it, so that they are accepted too.
func (a *app) recordGaps(ctx context.Context, store *sink.Store, arg string) error {
	if !a.hasFeedFiles() && !isPath(arg) {
		return nil
	}
	file, err := a.feed(arg)
	if err != nil {
		return err
	}
	q := a.openQueues(queues.Look)
	defer q.Close()
	src, err := q.Source(ctx, file)
	dropper, ok := src.(source.Dropper)
	if !ok {
		return err
	}
	feed, err := store.Feed(ctx, file.Name)
	if err != nil {
		return err
	}
	return feed.RecordGaps(ctx, func() (bucketer.Mark, bool, error) { return dropper.Dropped(ctx, feed.ReceiptLog()) })
}
