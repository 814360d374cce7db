// Command chaos runs real gateways and servers under faults, and then accounts for every message.
// scripts/chaos builds and starts it.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

// A setup is the servers that gateways run on.
type setup string

const (
	cluster  setup = "cluster" // PostgreSQL, PgBouncer and three JetStream nodes
	single   setup = "single"  // the same with one node
	embedded setup = "sqlite"  // SQLite and the embedded server
)

// A scenario is what happens to a site between its start and its audit.
type scenario struct {
	run                func(context.Context, *site) error
	setup              setup
	gateways, messages int
	settings           []string
}

var scenarios = map[string]scenario{
	"faults":  {run: runFaults, setup: cluster, gateways: 3, messages: 200_000, settings: hurried},
	"standby": {run: runStandby, setup: single, gateways: 2, messages: 100_000},
	"outage":  {run: runOutage, setup: single, gateways: 1, messages: 2_000_000},
}

type options struct {
	scenario
	name         string
	seed         uint64
	faults       int
	kinds        []kind
	streams      []string
	hasSideFeeds bool // also turns the archive on
	sabotage     []patch
	away         time.Duration
	otherGateway string // a program to run in place of a build of this source
	natsVersion  string
}

const usage = `Usage: scripts/chaos [faults|standby|outage] [flags]

  faults   publishes under a seeded schedule of faults (the default)
  standby  times how soon one of two gateways finishes the other's work
  outage   watches a gateway while its database is away

Each ends with an audit of every message, and exits 1 if one is lost or duplicated.

Flags:`

func parseOptions(args []string) (*options, error) {
	o := &options{name: "faults"}
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		o.name, args = args[0], args[1:]
	}
	var known bool
	if o.scenario, known = scenarios[o.name]; !known {
		return nil, fmt.Errorf("there is no scenario %q; choose faults, standby or outage", o.name)
	}
	flags := flag.NewFlagSet("scripts/chaos", flag.ExitOnError)
	flags.Uint64Var(&o.seed, "seed", 0, "seed of the schedule (default: a new one)")
	flags.IntVar(&o.faults, "faults", 0, "faults to inject (default: one of each kind)")
	flags.IntVar(&o.messages, "messages", o.messages, "the least number of messages to publish")
	gateways := flags.Int("gateways", 0, "gateways, in mixed roles (default 3 for faults; 1 on sqlite)")
	flags.StringVar((*string)(&o.setup), "setup", string(o.setup),
		"cluster (PostgreSQL, PgBouncer, three NATS nodes), single (one node) or sqlite (with the embedded server)")
	stream := flags.String("stream", "", "limits or workqueue (default: both, as two feeds, and in faults the side feeds too)")
	only := flags.String("only", "", "kinds of fault, or the first words of their names, with commas between (default all)")
	without := flags.String("without", "", "kinds of fault to leave out, in the same form")
	flawName := flags.String("sabotage", "", "build the gateway with a flaw that the audit must find: receipts or early-ack")
	flags.StringVar(&o.otherGateway, "program", "", "`path` of the bucketgate to run (default: a build of this source)")
	flags.StringVar(&o.natsVersion, "nats", "", "`version` of the NATS servers, such as 2.10.29 (default: the one in go.mod)")
	flags.DurationVar(&o.away, "away", 5*time.Minute, "length of the outage")
	flags.Usage = func() {
		fmt.Fprintln(flags.Output(), usage)
		flags.PrintDefaults()
		fmt.Fprintln(flags.Output(), "\nKinds of fault:")
		for _, k := range kinds {
			fmt.Fprintf(flags.Output(), "  %-21s%s\n", k.name, k.title)
		}
	}
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if o.setup == embedded {
		o.gateways = 1
	}
	flaw, known := sabotages[*flawName]
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; the scenario comes before the flags", flags.Arg(0))
	case !known && *flawName != "":
		return nil, fmt.Errorf("-sabotage is %q, not receipts or early-ack", *flawName)
	case !slices.Contains([]setup{cluster, single, embedded}, o.setup):
		return nil, fmt.Errorf("-setup is %q, not cluster, single or sqlite", o.setup)
	case *stream != "" && !slices.Contains(streamKinds, *stream):
		return nil, fmt.Errorf("-stream is %q, not limits or workqueue", *stream)
	case o.faults < 0 || o.messages < 0 || *gateways < 0 || o.away <= 0:
		return nil, errors.New("-faults, -messages, -gateways and -away must be positive")
	case o.setup == embedded && (o.name != "faults" || *gateways > 1):
		return nil, errors.New("-setup sqlite runs the scenario faults, on one gateway")
	case o.setup == embedded && o.natsVersion != "":
		return nil, errors.New("-setup sqlite runs the embedded server, and takes no -nats")
	case o.otherGateway != "" && known:
		return nil, errors.New("-sabotage patches this source, and takes no -program")
	case o.name != "faults" && *gateways > 0:
		return nil, fmt.Errorf("the scenario %s takes no -gateways", o.name)
	}
	o.seed = cmp.Or(o.seed, 1+rand.Uint64N(1e9)) //nolint:gosec // no secret
	o.gateways, o.sabotage, o.streams = cmp.Or(*gateways, o.gateways), flaw.patches, streamKinds
	if *stream != "" || o.sabotage != nil {
		o.streams = []string{cmp.Or(*stream, workQueue)}
	}
	if o.name != "faults" {
		return o, nil
	}
	o.hasSideFeeds = len(o.streams) > 1
	var err error
	o.kinds, err = o.chooseKinds(cmp.Or(*only, flaw.faults), *without)
	o.faults = cmp.Or(o.faults, len(o.kinds))
	return o, err
}

func main() {
	o, err := parseOptions(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "scripts/chaos:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err = run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "scripts/chaos:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o *options) error {
	dir, err := servers.TempDir("chaos")
	if err != nil {
		return err
	}
	fmt.Printf("%s: seed %d, setup %s, gateways %d, streams %s\n", o.name, o.seed, o.setup, o.gateways, strings.Join(o.streams, " and "))
	err = withSite(ctx, o, dir, func(ctx context.Context, s *site) error {
		// Audit even after a failed scenario, because it matters most whether messages were lost.
		err := o.run(ctx, s)
		if ctx.Err() != nil {
			return err
		}
		err = errors.Join(err, s.drain(ctx), s.fetchDownstream(ctx), s.auditForeign(ctx), s.stopGateways())
		return errors.Join(err, s.audit(ctx))
	})
	if err != nil && o.sabotage == nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nseed %d; logs and data are kept in %s", err, o.seed, dir)
	}
	return errors.Join(err, os.RemoveAll(dir))
}
