package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/sink"
)

func (a *app) verifyCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "verify [FEED...]",
		Short: "Hold the ledger against the tables",
		Long: `Hold each feed's ledger against its buckets, rejects, staging, facts and aggregates, and exit 1 on a
mismatch. It changes nothing and may run beside gateways, but it reads whole tables.`,
		Example: `  bucketgate verify
  bucketgate verify sales --json`,
		RunE: a.configured(a.verify),
	})
}

func (a *app) verify(ctx context.Context, args []string) error {
	store, names, err := a.openFeeds(ctx, sink.ReadOnly, args)
	if err != nil {
		return err
	}
	defer store.Close()
	results := []sink.Verification{}
	var failure error
	for _, name := range names {
		result, err := store.Verify(ctx, name)
		if failure = errors.Join(failure, err); err == nil {
			results = append(results, result)
		}
	}
	if slices.ContainsFunc(results, func(v sink.Verification) bool { return len(v.Mismatches) > 0 }) {
		failure = errors.Join(failure, errors.New("the ledger and the tables do not agree"))
	}
	return errors.Join(failure, a.report(results, func(t *table) {
		for _, v := range results {
			verdict := "ok"
			if len(v.Mismatches) > 0 {
				verdict = "MISMATCH"
			}
			t.linef("%s: %s: %s", v.Feed, verdict, balance(v.Ledger))
			for _, mismatch := range v.Mismatches {
				t.linef("  %s", mismatch)
			}
		}
	}))
}
