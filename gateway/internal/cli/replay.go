package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/archive"
	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/display"
	"github.com/bucketgate/bucketgate/gateway/internal/replayer"
	"github.com/bucketgate/bucketgate/gateway/internal/report"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

type replayFlags struct {
	replayer.Selection
	times report.BucketQuery
	all   bool
}

func (a *app) replayCommand() *cobra.Command {
	var flags replayFlags
	cmd := a.withJSON(&cobra.Command{
		Use:   "replay [FEED...] [BUCKET...]",
		Short: "Load and deliver archived buckets again",
		Long: `Apply the feed files, read buckets from BUCKETGATE_ARCHIVE_DIR through them, and deliver their rows in
place of those that they gave before. Each deliverer keeps the old rows until it has the new ones, and no
row is doubled, whatever crashes or runs beside it.

Choose buckets by id (7), by a range of ids (7-12), by time, or with --all. A retracted bucket comes
back only by its own id. It exits 1 if some bucket could not be replayed, or the archive lacks it.`,
		Example: `  bucketgate replay 42
  bucketgate replay sales --since 2026-03-01 --until 2026-03-08
  bucketgate replay sales --all --deliverer store_days
  bucketgate replay --all --missing`,
		RunE: a.configured(func(ctx context.Context, args []string) error { return a.replay(ctx, args, flags) }),
	})
	cmd.Flags().BoolVar(&flags.all, "all", false, "every archived bucket")
	cmd.Flags().StringVar(&flags.times.Since, "since", "", "the buckets loaded at or after a `TIME`")
	cmd.Flags().StringVar(&flags.times.Until, "until", "", "the buckets loaded before a `TIME`")
	cmd.Flags().BoolVar(&flags.ByEventTime, "event-time", false, "take --since and --until as event times")
	cmd.Flags().BoolVar(&flags.Missing, "missing", false, "only the buckets that the warehouse, or --deliverer, lacks")
	cmd.Flags().StringVar(&flags.Deliverer, "deliverer", "", "deliver to the one with this `NAME` alone")
	return cmd
}

func (a *app) replay(ctx context.Context, args []string, flags replayFlags) error {
	selection, names, err := flags.selection(args)
	if err != nil {
		return err
	}
	if !a.settings.Roles.Has(config.Deliverer) { // it would stage every bucket at once
		return mistakef("this command delivers, but BUCKETGATE_ROLES is %s", a.settings.Roles)
	}
	files, err := a.replayedFeeds(names, selection.Deliverer)
	if err != nil {
		return err
	}
	store, err := a.openStore(sink.ReadWrite)
	if err != nil {
		return err
	}
	defer store.Close()
	feeds, err := a.register(ctx, store, files)
	if err != nil {
		return err
	}
	if !a.settings.IsSet("LOG_LEVEL") {
		a.log = a.log.WithOptions(zap.IncreaseLevel(zap.WarnLevel))
	}
	runAs := func(roles config.Roles) func(context.Context, *sink.Feed) error {
		return func(ctx context.Context, feed *sink.Feed) error {
			a.settings.Roles = roles
			_, err := a.drain(ctx, store, files[slices.Index(namesOf(files), feed.Name)], nil)
			return err
		}
	}
	allButLoader := slices.DeleteFunc(a.settings.Roles, func(role config.Role) bool { return role == config.Loader })
	r := replayer.Replayer{
		Selection: selection, Store: store, Dir: a.settings.ArchiveDir, Progress: a.showReplayed,
		Loops: replayer.Loops{Deliver: runAs(config.Roles{config.Deliverer}), Drain: runAs(allButLoader)},
	}
	result, err := r.Run(ctx, feeds)
	if a.onTerminal() {
		fmt.Fprint(a.Stderr, clearLine)
	}
	if err != nil {
		err = fmt.Errorf("%w\nthe replay is incomplete; it is safe to run again", err)
	}
	for _, problem := range result.Problems {
		err = errors.Join(err, errors.New(problem))
	}
	return errors.Join(a.report(result, func(t *table) { printReplay(t, result) }), err)
}

// selection reads the flags and the arguments that are buckets. The other arguments are feeds.
func (f replayFlags) selection(args []string) (s replayer.Selection, feeds []string, err error) {
	s = f.Selection
	for _, arg := range args {
		if arg == "" || strings.Trim(arg, "0123456789-") != "" { // a feed's name may begin with a digit
			feeds = append(feeds, arg)
			continue
		}
		ids, err := replayer.ParseIDs(arg)
		if err != nil {
			return s, nil, mistakeError{err}
		}
		s.IDs = append(s.IDs, ids)
	}
	times, err := f.times.Filter(time.Now())
	s.Since, s.Until = times.Since, times.Until
	switch timed := !s.Since.IsZero() || !s.Until.IsZero(); {
	case err != nil:
		err = mistakeError{err}
	case f.all == (timed || len(s.IDs) > 0):
		err = mistakef("choose buckets either by id or time (--since, --until), or with --all")
	case s.ByEventTime && !timed:
		err = mistakef("--event-time needs --since or --until")
	}
	return s, feeds, err
}

// replayedFeeds reads the feeds that are named, or all, less those without the deliverer if one is given.
func (a *app) replayedFeeds(names []string, deliverer string) ([]*schema.Feed, error) {
	if a.settings.ArchiveDir == "" {
		return nil, mistakef("a replay reads the archive, but BUCKETGATE_ARCHIVE_DIR is not set")
	}
	if exists, err := archive.Exists(a.settings.ArchiveDir); err != nil {
		return nil, mistakeError{err}
	} else if !exists {
		return nil, mistakef("BUCKETGATE_ARCHIVE_DIR is %s, which holds no archive; mount or name the right folder", a.settings.ArchiveDir)
	}
	feeds, err := a.feeds(names)
	if err != nil || deliverer == "" {
		return feeds, err
	}
	var known []string
	feeds = slices.DeleteFunc(feeds, func(feed *schema.Feed) bool {
		for _, d := range feed.Deliverers {
			known = append(known, d.Name)
		}
		return !slices.ContainsFunc(feed.Deliverers, func(d schema.Deliverer) bool { return d.Name == deliverer })
	})
	if len(feeds) == 0 {
		return nil, mistakef("no deliverer is named %q; there are: %s", deliverer, strings.Join(known, ", "))
	}
	return feeds, nil
}

// register makes feed files current, as a gateway does when it starts.
func (a *app) register(ctx context.Context, store *sink.Store, files []*schema.Feed) (feeds []*sink.Feed, err error) {
	if err := store.Prepare(ctx); err != nil {
		return nil, a.databaseError(err)
	}
	for _, file := range files {
		feed, err := store.Register(ctx, file)
		if err != nil {
			return nil, err
		}
		if feed.Definition() != file.Definition() {
			return nil, mistakef("%s is an earlier version of feed %s than the one in use; to go back to it, first run `bucketgate schema apply`", file.File, file.Name)
		}
		feeds = append(feeds, feed)
	}
	return feeds, nil
}

func (a *app) showReplayed(done, total int) {
	if a.onTerminal() {
		fmt.Fprintf(a.Stderr, "%s of %s%s\r", display.Number(done), display.Count(total, "archived bucket"), clearLine)
	}
}

func printReplay(t *table, r replayer.Result) {
	var passedOver []sink.Undoing
	missing, elsewhere, unproven := 0, 0, 0
	for _, b := range r.Buckets {
		unproven += b.Unproven
		if elsewhere += b.Elsewhere; b.WasMissing {
			missing++
		}
		for _, u := range b.PassedOver {
			if !slices.ContainsFunc(passedOver, func(other sink.Undoing) bool { return other.Deliverer == u.Deliverer }) {
				passedOver = append(passedOver, u)
			}
		}
	}
	t.linef("replayed %s: %s", display.Count(len(r.Buckets), "bucket"), balance(r.Tally))
	if missing > 0 {
		t.linef("  the warehouse lacked %s", display.Count(missing, "bucket"))
	}
	if elsewhere > 0 {
		t.linef("  left out %s that other buckets hold", display.Count(elsewhere, "message"))
	}
	if unproven > 0 {
		t.linef("  kept %s as repeated without proof: to judge them takes a dedupe key without NULL, and every bucket of its window in the archive", display.Count(unproven, "message"))
	}
	for _, u := range passedOver {
		t.linef("  %s keeps the rows that it had, and was passed over: %s", u.Deliverer, u.Stays)
	}
	for _, retraction := range r.Retractions {
		t.linef("retracted bucket %d, as the archive has it", retraction.Bucket)
		printUndoings(t, retraction.Deliverers)
	}
	for _, id := range r.Retracted {
		t.linef("  bucket %d stays retracted; `bucketgate replay %[1]d` brings it back", id)
	}
}
