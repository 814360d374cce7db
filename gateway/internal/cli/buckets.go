package cli

import (
	"cmp"
	"context"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/sink"
)

func (a *app) bucketsCommand() *cobra.Command {
	var limit int
	cmd := a.withJSON(&cobra.Command{
		Use:   "buckets [FEED]",
		Short: "Show the bucket log",
		Long: `Show the newest buckets of a feed, or of every feed in the database, oldest first: what each held,
why it closed, and how many rows a second it was loaded and delivered at.`,
		Example: `  bucketgate buckets
  bucketgate buckets sales --limit 0 --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.configured(func(ctx context.Context, args []string) error { return a.buckets(ctx, args, limit) }),
	})
	addLimit(cmd, &limit)
	return cmd
}

func (a *app) buckets(ctx context.Context, args []string, limit int) error {
	store, err := a.openWarehouse(ctx, sink.ReadOnly)
	if err != nil {
		return err
	}
	defer store.Close()
	var feed string
	if len(args) > 0 {
		if feed, err = a.feedName(ctx, store, args[0]); err != nil {
			return err
		}
	}
	buckets, err := store.Buckets(ctx, feed, limit)
	if err != nil {
		return err
	}
	defer a.noteLimit(len(buckets), limit)
	return a.report(append([]sink.Bucket{}, buckets...), func(t *table) {
		t.row("BUCKET", "FEED", "STATUS", "MESSAGES", "ROWS", "REJECTS", "CLOSED BY", "LOADED AT", "LOAD/S", "DELIVER/S")
		for _, b := range buckets {
			t.row(strconv.FormatInt(b.ID, 10), b.Feed, string(b.Status), number(b.Messages), number(b.Rows), number(b.Rejected),
				cmp.Or(b.ClosedBy, "-"), timestamp(b.EndedAt), rate(b.LoadRate), rate(b.DeliveryRate))
		}
		for _, b := range buckets {
			if b.Problem != "" {
				t.linef("bucket %d: %s", b.ID, b.Problem)
			}
		}
	})
}

func rate(perSecond float64) string {
	if perSecond == 0 {
		return "-"
	}
	return number(int64(math.Round(perSecond)))
}
