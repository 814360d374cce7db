package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/sink"
)

func (a *app) verifyCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "verify [FEED...]",
		Short: "Hold the ledger against the tables",
		Long: `Hold each feed's ledger against its buckets, rejects, staging, facts, aggregates and backups, and exit 1 on a
mismatch or a gap. It lists what it could not check.
It changes nothing and may run beside gateways, but it reads whole tables.`,
		Example: `  bucketgate verify
  bucketgate verify sales --json`,
		RunE: a.configured(a.verify),
	})
}

// The verdicts of verify.
const (
	verdictOK       = "ok"
	verdictUnknown  = "unknown"
	verdictMismatch = "mismatch"
)

// verification is what verify says of one feed. Its verdict does not cover NotChecked.
type verification struct {
	sink.Verification
	Verdict    string   `json:"verdict"`
	NotChecked []string `json:"not_checked"`
}

func (a *app) verify(ctx context.Context, args []string) error {
	store, names, err := a.openFeeds(ctx, sink.ReadOnly, args)
	if err != nil {
		return err
	}
	defer store.Close()
	results := []verification{}
	var failure error
	for _, name := range names {
		result, err := a.verifyFeed(ctx, store, name)
		if failure = errors.Join(failure, err); err == nil {
			results = append(results, result)
		}
	}
	if slices.ContainsFunc(results, func(v verification) bool { return v.Verdict == verdictMismatch }) {
		failure = errors.Join(failure, errors.New("the ledger and the tables do not agree"))
	}
	if slices.ContainsFunc(results, func(v verification) bool { return v.Verdict == verdictUnknown }) {
		failure = errors.Join(failure, errors.New("messages may have been lost"))
	}
	return errors.Join(failure, a.report(results, func(t *table) {
		for _, v := range results {
			v.print(t)
		}
	}))
}

func (a *app) verifyFeed(ctx context.Context, store *sink.Store, feed string) (v verification, err error) {
	if v.Verification, err = store.Verify(ctx, feed); err != nil {
		return v, err
	}
	status, err := store.Status(ctx, feed)
	if err != nil {
		return v, err
	}
	switch {
	case len(v.Mismatches) == 0:
		v.Verdict = verdictOK
	case status.LostMessages() == 0 && slices.Equal(v.Mismatches, status.DescribeGaps()):
		v.Verdict = verdictUnknown
	default:
		v.Verdict = verdictMismatch
	}
	if v.NotChecked, err = store.Unchecked(ctx, status); err != nil {
		return v, err
	}
	err = a.verifyBackups(ctx, store, &v)
	return v, err
}

func (v verification) print(t *table) {
	verdict := v.Verdict
	if verdict != verdictOK {
		verdict = strings.ToUpper(verdict)
	}
	t.linef("%s: %s: %s", v.Feed, verdict, balance(v.Ledger))
	for _, mismatch := range v.Mismatches {
		t.linef("  %s", mismatch)
	}
	for _, unchecked := range v.NotChecked {
		t.linef("  not checked: %s", unchecked)
	}
}
