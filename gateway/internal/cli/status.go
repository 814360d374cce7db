package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/httpapi"
	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/gateway/internal/report"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// answerTimeout is how long a command that only looks waits for a queue or the database.
const answerTimeout = 10 * time.Second

func (a *app) statusCommand() *cobra.Command {
	var probe bool
	cmd := a.withJSON(&cobra.Command{
		Use:   "status [FEED...]",
		Short: "Show whether anything is lost or stuck, and what to do",
		Long: `Show for each feed whether anything is lost, whether it is moving, and if not, whose fault that is and
what to do; then its lag, ledger, buckets, deliverers and gateways. A running gateway's status page shows
the same. It asks the database and the queue, so it needs no running gateway, and shows what it can when
one of them is away. It exits 1 when something is unhealthy.`,
		Example: `  bucketgate status
  bucketgate status sales --json
  bucketgate status --probe`,
		RunE: a.configured(func(ctx context.Context, args []string) error {
			if probe {
				return a.probe(ctx)
			}
			return a.status(ctx, args)
		}),
	})
	cmd.Flags().BoolVar(&probe, "probe", false, "only ask the gateway on this machine for /healthz, as a container's health check")
	return cmd
}

func (a *app) probe(ctx context.Context) error {
	if a.settings.HTTPAddr == config.Off {
		return mistakef("BUCKETGATE_HTTP_ADDR is off, so there is no /healthz to ask")
	}
	if err := httpapi.Probe(ctx, a.settings.HTTPAddr); err != nil {
		return fmt.Errorf("no gateway is alive at BUCKETGATE_HTTP_ADDR: %w", err)
	}
	return a.report(map[string]bool{"alive": true}, func(t *table) { t.row("ok") })
}

func (a *app) status(ctx context.Context, args []string) error {
	store, err := a.openStore(sink.ReadOnly)
	if err != nil {
		return err
	}
	defer store.Close()
	q := a.openQueues(queues.Look)
	defer q.Close()
	subjects, err := a.subjects(ctx, store, q, args)
	if err != nil {
		return err
	}
	status, failure := a.reader(store).Read(ctx, subjects, report.WithHistory)
	switch err := a.report(status, func(t *table) { printStatus(t, status) }); {
	case err != nil || status.Healthy:
		return err
	case isMistake(failure):
		return failure
	default:
		return errors.New("unhealthy")
	}
}

func (a *app) reader(store *sink.Store) report.Reader {
	return report.Reader{Settings: a.settings, Store: store, Patience: answerTimeout}
}

// subjects reads the feed files. Without any it makes do with the database's feeds, which have no source.
func (a *app) subjects(ctx context.Context, store *sink.Store, q *queues.Queues, args []string) (subjects []report.Subject, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if a.hasFeedFiles() || slices.ContainsFunc(args, isPath) {
		feeds, err := a.feeds(args)
		for _, feed := range feeds {
			subject := report.Subject{Feed: feed}
			if src, err := q.Source(ctx, feed); err != nil {
				subject.SourceErr = err
			} else {
				subject.Source = src
			}
			subjects = append(subjects, subject)
		}
		return subjects, err
	}
	if err := store.Check(ctx); err != nil {
		_, noFiles := a.configuredFeeds()
		return nil, errors.Join(a.databaseError(err), noFiles)
	}
	names, err := a.feedNames(ctx, store, args)
	for _, name := range names {
		subjects = append(subjects, report.Subject{Feed: &schema.Feed{Name: name}})
	}
	return subjects, err
}
