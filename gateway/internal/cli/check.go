package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/archive"
	"github.com/bucketgate/bucketgate/gateway/internal/backup"
	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/deliverer"
	"github.com/bucketgate/bucketgate/gateway/internal/display"
	"github.com/bucketgate/bucketgate/gateway/internal/durable"
	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/gateway/internal/sizing"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// checked is what check learnt of one thing.
type checked struct {
	Subject string   `json:"subject"`
	Detail  string   `json:"detail"`
	OK      bool     `json:"ok"`
	Error   string   `json:"error,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

type checkReport struct {
	OK      bool      `json:"ok"`
	Checks  []checked `json:"checks"`
	failure error
}

func (r *checkReport) add(subject, detail string, notes []string, err error) {
	c := checked{Subject: subject, Detail: detail, OK: err == nil, Notes: notes}
	if err != nil {
		c.Error = err.Error()
	}
	r.Checks, r.failure = append(r.Checks, c), errors.Join(r.failure, err)
	r.OK = r.failure == nil
}

func (a *app) checkCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "check [FEED...]",
		Short: "Validate settings and feeds, and try each connection",
		Long: `Validate the settings and the feed files, try the database and each queue, and hold the feeds against
the tables that exist. It changes nothing. It exits 2 for a mistake, and 1 if a server is only away.`,
		Example: `  bucketgate check
  bucketgate check drafts/returns.yaml`,
		RunE: a.configured(a.check),
	})
}

func (a *app) check(ctx context.Context, args []string) error {
	feeds, err := a.feeds(args)
	if err != nil {
		return err
	}
	var result checkReport
	setSizes := map[string]schema.BucketSize{}
	notes, err := a.checkDatabase(ctx, feeds, setSizes)
	result.add("database", a.settings.DatabaseURL.String(), notes, err)
	a.checkSQL(ctx, feeds, &result)
	a.checkArchive(ctx, &result, feeds)

	q := a.openQueues(queues.Look)
	defer q.Close()
	for _, feed := range feeds {
		sized := sizing.Limits(a.settings, feed, setSizes[feed.Name])
		warnings := append(a.storageWarnings(feed, sized.Limits), feed.Undelivered()...)
		if sized.Warning != "" {
			warnings = append(warnings, sized.Warning)
		}
		result.add("feed "+feed.Name, fmt.Sprintf("%s: %s, %s; bucket size %s, from %s",
			feed.File, display.Count(len(feed.Columns), "column"), display.Count(len(feed.Deliverers), "deliverer"), sized.Size, sized.Origin), warnings, nil)
		if a.settings.Roles.Has(config.Loader) {
			warnings, err := a.checkQueue(ctx, q, feed, sized.Limits)
			result.add("queue of "+feed.Name, queues.Describe(feed), warnings, err)
		}
		a.checkOutlets(ctx, q, feed, &result)
		a.checkNotify(ctx, q, feed, &result)
	}
	a.checkBackups(&result, feeds)
	if q.WouldListen() {
		warnings, err := a.checkEmbedded(ctx, q)
		result.add("embedded NATS", a.settings.NATS.Listen, warnings, err)
	}
	return errors.Join(result.failure, a.report(result, result.print))
}

// storageWarnings has none for a URL that is wrong, which checkDatabase reports.
func (a *app) storageWarnings(feed *schema.Feed, limits schema.Limits) (warnings []string) {
	if database, url, err := a.databaseKind(""); err == nil {
		_, warnings, _ = sink.Advice(database, url, feed, limits, time.Duration(a.settings.Retain))
	}
	return warnings
}

// checkDatabase also notes in setSizes what `set` has stored.
func (a *app) checkDatabase(ctx context.Context, feeds []*schema.Feed, setSizes map[string]schema.BucketSize) ([]string, error) {
	store, err := a.openStore(sink.ReadOnly)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	notes, err := store.Inspect(ctx, feeds)
	if err != nil {
		return notes, a.databaseError(err)
	}
	statements, err := store.Plan(ctx, feeds)
	if err != nil {
		return notes, a.databaseError(err)
	}
	for _, feed := range feeds {
		if status, err := store.Status(ctx, feed.Name); err == nil { // a new feed has none
			setSizes[feed.Name] = schema.BucketSize(status.SetBucketSize)
		}
	}
	if len(statements) == 0 {
		return notes, nil
	}
	return append(notes, "tables or columns are missing, and will be created; `bucketgate schema plan` shows how"), nil
}

func (a *app) checkQueue(ctx context.Context, q *queues.Queues, feed *schema.Feed, limits schema.Limits) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	src, err := q.Source(ctx, feed)
	if err != nil {
		return nil, err
	}
	needs := sizing.Needs(a.settings, limits)
	if store, err := a.openStore(sink.ReadOnly); err == nil { // checkDatabase reports what is wrong with it
		defer store.Close()
		if err := store.Check(ctx); err == nil || errors.Is(err, sink.ErrNoTables) || errors.Is(err, sink.ErrOldFormat) {
			needs.Ledger = store.ReceiptLog(feed.Name)
		}
	}
	return src.Check(ctx, needs)
}

// checkEmbedded only warns of a taken address, which may be free by the time that a gateway starts.
func (a *app) checkEmbedded(ctx context.Context, q *queues.Queues) ([]string, error) {
	if err := tryListening(ctx, a.settings.NATS.Listen); err != nil {
		return []string{fmt.Sprintf("%v; set BUCKETGATE_NATS_LISTEN, or BUCKETGATE_NATS_URL to use a server that runs there", err)}, nil
	}
	return nil, q.TryListening()
}

// checkSQL has the database read the feeds' own SQL, unless the database itself has failed its check.
func (a *app) checkSQL(ctx context.Context, feeds []*schema.Feed, result *checkReport) {
	if !result.OK || !slices.ContainsFunc(feeds, sink.HasSQL) {
		return
	}
	var notes []string
	store, err := a.openStore(sink.ReadOnly)
	if err == nil {
		defer store.Close()
		if notes, err = store.CheckSQL(ctx, feeds); !is[schema.Problems](err) {
			err = a.databaseError(err)
		}
	}
	result.add("SQL", "the statements of sql deliverers, jobs and metrics", notes, err)
}

// checkNotify leaves the webhook alone, since any request to it could reach somebody's pager.
func (a *app) checkNotify(ctx context.Context, q *queues.Queues, feed *schema.Feed, result *checkReport) {
	if feed.Notify == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var notes []string
	to := schema.Destination{NATS: feed.Notify}
	destination, err := q.Destination(ctx, to)
	if err == nil {
		notes, err = destination.Check(ctx)
	}
	result.add("notifications of "+feed.Name, to.String(), notes, err)
}

// checkOutlets tries the folders and queues that a feed's deliverers lead to, if this gateway delivers.
func (a *app) checkOutlets(ctx context.Context, q *queues.Queues, feed *schema.Feed, result *checkReport) {
	if !a.settings.Roles.Has(config.Deliverer) {
		return
	}
	for _, d := range feed.Deliverers {
		if outlet := deliverer.OutletOf(&d, q); outlet != nil {
			ctx, cancel := context.WithTimeout(ctx, answerTimeout)
			warnings, err := outlet.Check(ctx)
			cancel()
			result.add("deliverer "+d.Name, outlet.String(), warnings, err)
		}
	}
}

func (a *app) checkArchive(ctx context.Context, result *checkReport, feeds []*schema.Feed) {
	dir := a.settings.ArchiveDir
	if err := a.checkArchiveIsOurs(ctx); err != nil {
		result.add("archive", dir, nil, err)
		return
	}
	if dir == "" {
		return
	}
	kept := "kept for ever"
	if a.settings.ArchiveRetain > 0 {
		kept = "kept for " + display.Duration(time.Duration(a.settings.ArchiveRetain))
	}
	var err error
	for _, feed := range feeds {
		if err = archive.New(dir, feed.Name).Try(); err != nil {
			err = mistakeError{err}
			break
		}
	}
	result.add("archive", dir+", "+kept, nil, err)
}

// checkBackups tries the folder if this gateway would write to it on a schedule.
func (a *app) checkBackups(result *checkReport, feeds []*schema.Feed) {
	scheduled := slices.ContainsFunc(feeds, func(feed *schema.Feed) bool {
		return slices.ContainsFunc(backup.Facts(feed), func(d schema.Deliverer) bool { return !d.Fact.Backup.IsZero() })
	})
	if !scheduled || !a.settings.Roles.Has(config.Cleaner) {
		return
	}
	err := durable.Try(a.settings.BackupDir)
	if err != nil {
		err = mistakef("BUCKETGATE_BACKUP_DIR: %w", err)
	}
	result.add("backups", a.settings.BackupDir, nil, err)
}

func (r checkReport) print(t *table) {
	for _, c := range r.Checks {
		verdict := "ok"
		if !c.OK {
			verdict = "FAILED"
		}
		t.row(verdict, c.Subject, c.Detail)
		for _, note := range c.Notes {
			t.row("", "", "note: "+note)
		}
	}
}
