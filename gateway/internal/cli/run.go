package cli

import (
	"context"
	"errors"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/httpapi"
	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/gateway/internal/service"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

func (a *app) runCommand() *cobra.Command {
	var drain bool
	cmd := &cobra.Command{
		Use:   "run [FEED...]",
		Short: "Run the gateway",
		Long: `Load every feed from its queue, deliver the buckets to the warehouse, and clean staging.
Missing tables and streams are created. A database or queue that is away is waited for.

SIGTERM or Ctrl-C commits and acknowledges the open buckets, and exits 0. A second signal exits
at once; what was not committed stays in the queue.

SIGHUP reloads the feed files. If one is wrong, the running feeds stay as they are and the log says why.`,
		Example: `  bucketgate run
  bucketgate run --drain
  BUCKETGATE_DATABASE_URL=postgres://gate@db/dw BUCKETGATE_NATS_URL=nats://queue:4222 bucketgate run`,
		RunE: a.configured(func(ctx context.Context, args []string) error {
			return a.run(ctx, func() ([]*schema.Feed, error) { return a.feeds(args) }, drain)
		}),
	}
	cmd.Flags().BoolVar(&drain, "drain", false, "exit once the queues are empty and nothing is left to do")
	return cmd
}

func (a *app) run(ctx context.Context, readFeeds func() ([]*schema.Feed, error), drain bool) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	feeds, err := readFeeds()
	if err != nil {
		return err
	}
	if drain {
		a.avoidTakenPorts(ctx)
	}
	a.settings.LimitMemory(feeds, a.log)
	var listener net.Listener
	if a.settings.HTTPAddr != config.Off {
		if listener, err = listen(ctx, a.settings.HTTPAddr); err != nil {
			return mistakef("%w; if a gateway runs there, set BUCKETGATE_HTTP_ADDR to a free address, or to off", err)
		}
		defer listener.Close()
	}
	store, err := a.openStore(sink.ReadWrite)
	if err != nil {
		return err
	}
	defer store.Close()

	q := a.openQueues(queues.Serve)
	defer q.Close()
	var sources map[string]source.Source
	if err = q.ExpectDestinations(ctx, feeds); err == nil && a.settings.Roles.Has(config.Loader) {
		sources, err = q.Sources(ctx, feeds)
	}
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	gateway := service.New(service.Config{Settings: a.settings, Feeds: feeds, Store: store, Sources: sources, Queues: q, Log: a.log, Drain: drain})
	if !drain {
		gateway.Reload = &service.Reload{Requests: hangups, Read: readFeeds}
	}
	if listener != nil {
		stop := httpapi.Serve(listener, gateway)
		defer stop()
	}
	if err = gateway.Run(ctx); is[*sink.SetupError](err) {
		return a.databaseError(err)
	}
	return err
}

// avoidTakenPorts lets a drain run beside a gateway: nobody counts on reaching it at a default address.
func (a *app) avoidTakenPorts(ctx context.Context) {
	for name, addr := range map[string]*string{"HTTP_ADDR": &a.settings.HTTPAddr, "NATS_LISTEN": &a.settings.NATS.Listen} {
		if name == "NATS_LISTEN" && !a.settings.NATS.URL.IsZero() {
			continue
		}
		if !a.settings.IsSet(name) && tryListening(ctx, *addr) != nil {
			a.log.Info("the default of BUCKETGATE_"+name+" is taken, so this drain picks a free port", zap.String("taken", *addr))
			*addr = "127.0.0.1:0"
		}
	}
}

func listen(ctx context.Context, addr string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", addr)
}

func tryListening(ctx context.Context, addr string) error {
	listener, err := listen(ctx, addr)
	if err != nil {
		return err
	}
	return listener.Close()
}
