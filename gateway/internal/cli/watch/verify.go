package watch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/cli/app"
	"github.com/bucketgate/bucketgate/gateway/internal/cli/console"
	"github.com/bucketgate/bucketgate/gateway/internal/recovery/backups"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/status"
	"github.com/bucketgate/bucketgate/sink/status/verify"
)

func verifyCommand(a *app.App) *cobra.Command {
	return a.Console.WithJSON(&cobra.Command{
		Use:   "verify [FEED...]",
		Short: "Compare the ledger with the tables",
		Long: `Compare each feed's ledger with its buckets, rejects, staging, facts, aggregates and backups, and exit 1 on a
mismatch or a gap. It lists what it could not check.
It changes nothing and may run beside gateways, but it reads whole tables.`,
		Example: `  bucketgate verify
  bucketgate verify sales --json`,
		RunE: a.Action(verifyFeeds),
	})
}

// The verdicts of verify.
const (
	verdictOK       = "ok"
	verdictUnknown  = "unknown"
	verdictMismatch = "mismatch"
)

// verification is the result of verify for one feed. The verdict says nothing about the items in NotChecked.
type verification struct {
	verify.Result
	Verdict    string   `json:"verdict"`
	NotChecked []string `json:"not_checked"`
}

func verifyFeeds(ctx context.Context, a *app.App, args []string) error {
	store, names, err := a.OpenFeeds(ctx, sink.ReadOnly, args)
	if err != nil {
		return err
	}
	results := []verification{}
	var failure error
	for _, name := range names {
		result, err := verifyFeed(ctx, a, store, name)
		failure = errors.Join(failure, err)
		if err == nil {
			results = append(results, result)
		}
	}
	if slices.ContainsFunc(results, func(v verification) bool { return v.Verdict == verdictMismatch }) {
		failure = errors.Join(failure, errors.New("the ledger and the tables do not agree"))
	}
	if slices.ContainsFunc(results, func(v verification) bool { return v.Verdict == verdictUnknown }) {
		failure = errors.Join(failure, errors.New("messages may have been lost"))
	}
	return errors.Join(failure, a.Console.Report(results, func(t *console.Table) {
		for _, v := range results {
			v.print(t)
		}
	}))
}

func verifyFeed(ctx context.Context, a *app.App, store *sink.Store, feed string) (v verification, err error) {
	v.Result, err = verify.Feed(ctx, store, feed)
	if err != nil {
		return v, err
	}
	summary, err := status.Read(ctx, store, feed)
	if err != nil {
		return v, err
	}
	switch {
	case len(v.Mismatches) == 0:
		v.Verdict = verdictOK
	case summary.LostMessages() == 0 && slices.Equal(v.Mismatches, summary.DescribeGaps()):
		v.Verdict = verdictUnknown
	default:
		v.Verdict = verdictMismatch
	}
	v.NotChecked, err = verify.Unchecked(ctx, store, summary)
	if err != nil {
		return v, err
	}
	err = verifyBackups(ctx, a, store, &v)
	return v, err
}

func (v verification) print(t *console.Table) {
	verdict := v.Verdict
	if verdict != verdictOK {
		verdict = strings.ToUpper(verdict)
	}
	t.Linef("%s: %s: %s", v.Feed, verdict, console.Balance(v.Ledger))
	for _, mismatch := range v.Mismatches {
		t.Linef("  %s", mismatch)
	}
	for _, unchecked := range v.NotChecked {
		t.Linef("  not checked: %s", unchecked)
	}
}

// verifyBackups reads every scheduled backup in full, and adds any problem to v.
func verifyBackups(ctx context.Context, a *app.App, store *sink.Store, v *verification) error {
	feed, err := control.ReadFeed(ctx, store, store.Read, v.Feed)
	if err != nil {
		return err
	}
	audit, err := backups.Folder(a.Settings.BackupDir).Audit(ctx, feed, true)
	for _, fact := range slices.Sorted(maps.Keys(audit.Problems)) {
		v.Verdict, v.Mismatches = verdictMismatch, append(v.Mismatches, audit.Problems[fact]...)
	}
	if audit.Unchecked != "" {
		v.NotChecked = append(v.NotChecked, audit.Unchecked)
	}
	return err
}
