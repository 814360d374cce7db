package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/loader"
	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/gateway/internal/service"
	"github.com/bucketgate/bucketgate/gateway/internal/spell"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// finding is what check learnt of one thing.
type finding struct {
	Subject  string   `json:"subject"`
	Detail   string   `json:"detail"`
	OK       bool     `json:"ok"`
	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

type checkReport struct {
	OK       bool      `json:"ok"`
	Findings []finding `json:"checks"`
	failure  error
}

func (r *checkReport) add(subject, detail string, warnings []string, err error) {
	f := finding{Subject: subject, Detail: detail, OK: err == nil, Warnings: warnings}
	if err != nil {
		f.Error = err.Error()
	}
	r.Findings, r.failure = append(r.Findings, f), errors.Join(r.failure, err)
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
	a.checkArchive(&result, feeds)

	q := a.openQueues(queues.Look)
	defer q.Close()
	for _, feed := range feeds {
		sizing := loader.Limits(a.settings, feed, setSizes[feed.Name])
		warnings := a.storageWarnings(feed, sizing.Limits)
		if sizing.Warning != "" {
			warnings = append(warnings, sizing.Warning)
		}
		result.add("feed "+feed.Name, fmt.Sprintf("%s: %s, %s; bucket size %s, from %s",
			feed.File, spell.Count(len(feed.Columns), "column"), spell.Count(len(feed.Deliverers), "deliverer"), sizing.Size, sizing.Origin), warnings, nil)
		if a.settings.Roles.Has(config.Loader) {
			warnings, err := a.checkQueue(ctx, q, feed, sizing.Limits)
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
		_, warnings, _ = sink.Advice(database, url, feed, limits, a.settings.Retain)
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
	statements, err := store.Plan(ctx, feeds)
	if err != nil {
		return nil, a.databaseError(err)
	}
	for _, feed := range feeds {
		if status, err := store.Status(ctx, feed.Name); err == nil { // a new feed has none
			setSizes[feed.Name] = schema.BucketSize(status.SetBucketSize)
		}
	}
	if len(statements) == 0 {
		return nil, nil
	}
	return []string{"tables or columns are missing, and will be created; `bucketgate schema plan` shows how"}, nil
}

func (a *app) checkQueue(ctx context.Context, q *queues.Queues, feed *schema.Feed, limits schema.Limits) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	src, err := q.Source(ctx, feed)
	if err != nil {
		return nil, err
	}
	return src.Check(ctx, service.Needs(a.settings, limits))
}

// checkEmbedded only warns of a taken address, which may be free by the time that a gateway starts.
func (a *app) checkEmbedded(ctx context.Context, q *queues.Queues) ([]string, error) {
	if err := tryListening(ctx, a.settings.NATS.Listen); err != nil {
		return []string{fmt.Sprintf("%v; set BUCKETGATE_NATS_LISTEN, or BUCKETGATE_NATS_URL to use a server that runs there", err)}, nil
	}
	return nil, q.TryListening()
}

func (r checkReport) print(t *table) {
	for _, f := range r.Findings {
		verdict := "ok"
		if !f.OK {
			verdict = "FAILED"
		}
		t.row(verdict, f.Subject, f.Detail)
		for _, warning := range f.Warnings {
			t.row("", "", "note: "+warning)
		}
	}
}
