package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/deliverer"
	"github.com/bucketgate/bucketgate/gateway/internal/display"
	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/gateway/internal/service"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/files"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

type loadReport struct {
	Feed string `json:"feed"`
	bucketer.Tally
	Files []files.Result `json:"files"` // empty if the load was cut short
}

func (a *app) loadCommand() *cobra.Command {
	var again bool
	cmd := a.withJSON(&cobra.Command{
		Use:   "load FEED FILE...",
		Short: "Load files through a feed, then deliver and clean",
		Long: `Load files through the feed's buckets, whatever its source, then deliver and clean. It reads no queue.

A file is known by its content, so it loads once under any name. After a crash, run the same command
again: it goes on in mid-file. It exits 1 if a file cannot be read; rejects are kept, and are no failure.`,
		Example: `  bucketgate load sales monday.csv tuesday.csv.gz
  bucketgate load feeds/sales.yaml monday.csv --again`,
		Args: argsAsInUse,
		RunE: a.configured(func(ctx context.Context, args []string) error { return a.load(ctx, args[0], args[1:], again) }),
	})
	cmd.Flags().BoolVar(&again, "again", false, "also load files that were loaded before, so that their rows count twice")
	return cmd
}

func (a *app) load(ctx context.Context, arg string, names []string, again bool) error {
	feed, err := a.loadingFeed(arg)
	if err != nil {
		return err
	}
	if slices.Contains(names, stdinName) {
		return mistakef("load reads a file more than once, so it cannot take standard input; save that to a file, or see `bucketgate publish --help`")
	}
	given, err := files.NewGiven(feed, names, again, a.log)
	if err != nil {
		return mistakef("%w; nothing was loaded", err)
	}
	store, err := a.openStore(sink.ReadWrite)
	if err != nil {
		return err
	}
	defer store.Close()

	result := loadReport{Feed: feed.Name, Files: []files.Result{}}
	stop := a.showProgress(given.Progress)
	result.Tally, err = a.drain(ctx, store, feed, given)
	stop()
	if err == nil || errors.Is(err, deliverer.ErrUndelivered) {
		result.Files = given.Results()
	} else if result.Messages == 0 {
		return err
	}
	for _, file := range result.Files {
		if file.Problem != "" {
			err = errors.Join(err, fmt.Errorf("%s: %s", file.File, file.Problem))
		}
	}
	return errors.Join(a.report(result, result.print), err)
}

// loadingFeed reads the feed of a command that loads. On a terminal, its summary takes the place of the log.
func (a *app) loadingFeed(arg string) (*schema.Feed, error) {
	if !a.settings.Roles.Has(config.Loader) {
		return nil, mistakef("this command loads, but BUCKETGATE_ROLES is %s", a.settings.Roles)
	}
	if a.onTerminal() && !a.settings.IsSet("LOG_LEVEL") {
		a.log = a.log.WithOptions(zap.IncreaseLevel(zap.WarnLevel))
	}
	return a.feed(arg)
}

// drain runs a feed on a source other than its own, until that is empty, and counts what it takes.
func (a *app) drain(ctx context.Context, store *sink.Store, feed *schema.Feed, from source.Source) (taken bucketer.Tally, err error) {
	q := a.openQueues(queues.Send)
	defer q.Close()
	if err := q.ExpectDestinations(ctx, []*schema.Feed{feed}); err != nil {
		return taken, err
	}
	a.settings.LimitMemory([]*schema.Feed{feed}, a.log)
	err = service.New(service.Config{
		Settings: a.settings, Feeds: []*schema.Feed{feed}, Store: store, Sources: map[string]source.Source{feed.Name: from},
		Queues: q, Log: a.log, Drain: true, Committed: taken.Add,
	}).Run(ctx)
	switch {
	case is[*sink.SetupError](err):
		err = a.databaseError(err)
	case err == nil && ctx.Err() != nil:
		err = errors.New("interrupted; the same command goes on from here")
	}
	return taken, err
}

func (r loadReport) print(t *table) {
	for _, file := range r.Files {
		t.linef("%s: %s", file.File, outcome(file))
		for _, note := range file.Notes {
			t.linef("  note: %s", note)
		}
	}
	t.linef("%s: %s", r.Feed, balance(r.Tally))
	if r.Rejected > 0 {
		t.linef("`bucketgate rejects list %s` shows the rejects", r.Feed)
	}
}

func outcome(file files.Result) string {
	text := display.Count(file.Records, "record")
	if file.Before > 0 {
		text += fmt.Sprintf(", after %s that were loaded already", display.Number(file.Before))
	}
	switch {
	case file.LoadedAs != "":
		return fmt.Sprintf("already loaded, as %s; skipped (--again loads it again)", file.LoadedAs)
	case file.Problem != "":
		return "FAILED after " + text
	default:
		return text
	}
}
