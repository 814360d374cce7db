package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/httpapi"
	"github.com/bucketgate/bucketgate/gateway/internal/report"
)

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
			return a.look(ctx, args, a.status)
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

func (a *app) status(ctx context.Context, reader report.Reader, subjects []report.Subject) error {
	reader.AuditsBackups = true
	status, failure := reader.Read(ctx, subjects, report.WithHistory)
	switch err := a.report(status, func(t *table) { printStatus(t, status) }); {
	case err != nil || status.Healthy:
		return err
	case isMistake(failure):
		return failure
	case status.Verdict.HasLoss():
		return errors.New("messages were lost")
	default:
		return errors.New("unhealthy")
	}
}
