package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	_ "modernc.org/sqlite"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

// databaseUser is no superuser, so that a revoked right binds it.
const databaseUser = "gate"

// mixedRoles are dealt to the gateways in turn. The second of each round goes through PgBouncer.
var mixedRoles = []string{"loader,deliverer,cleaner", "loader,deliverer", "loader,cleaner"}

// A site is the servers, gateways and feeds of one run. The harness's own connections pass through no proxy.
type site struct {
	*options
	dir     string
	closers []func()

	programs       programs
	postgres       *servers.Postgres // nil on SQLite
	poolAddress    string
	disk           *disk           // nil unless a fault needs it, and we may mount one
	nodes          []*servers.NATS // none on SQLite
	queueAddresses []string
	members        []*gateway
	operator       *gateway // runs commands, and is never started
	feeds          []*feed
	downstream     []sentRow

	db          *sql.DB
	application *application
	js          jetstream.JetStream
}

type programs struct{ gateway, nats string }

func withSite(ctx context.Context, o *options, dir string, use func(context.Context, *site) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s := &site{options: o, dir: dir}
	defer func() {
		for _, closer := range slices.Backward(s.closers) {
			closer()
		}
	}()
	startGateways := func(ctx context.Context) error { return s.startGateways(ctx, fail) }
	work := func(ctx context.Context) error { return use(ctx, s) }
	steps := []func(context.Context) error{s.build, s.startDatabase, s.openApplication, s.startQueue}
	if o.setup == embedded { // the queue comes up with the gateway
		steps = append(steps, startGateways, s.makeStreams, work)
	} else {
		steps = append(steps, s.makeStreams, startGateways, work)
	}
	for _, step := range steps {
		if err := step(ctx); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }
func (s *site) onClose(closer func())   { s.closers = append(s.closers, closer) }

func (s *site) injects(prefix string) bool {
	return slices.ContainsFunc(s.kinds, func(k kind) bool { return strings.HasPrefix(k.name, prefix) })
}

func (s *site) build(ctx context.Context) error {
	dir, patches := s.path("bin"), s.sabotage
	if s.injects("clock") {
		patches = slices.Concat(patches, clockPatches)
	}
	flag, err := overlay(ctx, dir, patches)
	if err != nil {
		return err
	}
	if s.programs.gateway = s.otherGateway; s.otherGateway == "" {
		if s.programs.gateway, err = servers.BuildGateway(ctx, dir, flag); err != nil {
			return err
		}
	}
	switch {
	case s.natsVersion != "":
		s.programs.nats, err = servers.InstallNATS(ctx, s.natsVersion, dir, flag)
	case s.setup != embedded:
		s.programs.nats, err = servers.BuildNATS(ctx, dir, flag)
	}
	return err
}

func (s *site) startDatabase(ctx context.Context) (err error) {
	if err := os.Mkdir(s.path("tables"), 0o700); err != nil {
		return err
	}
	if s.injects("full-disk") {
		if s.disk, err = mountDisk(ctx, s.path("tables")); err != nil {
			fmt.Printf("full-disk: a trigger that fails writes stands in for it, since no tmpfs can be mounted: %v\n", err)
		} else {
			s.onClose(s.disk.unmount)
		}
	}
	driver, address := "sqlite", "file:"+s.path("tables/warehouse.db")+"?_pragma=busy_timeout(10000)"
	if s.setup != embedded {
		if s.postgres, err = servers.StartPostgres(ctx, s.path("postgres"), "max_connections=300"); err != nil {
			return err
		}
		s.onClose(s.postgres.Stop)
		driver, address = "pgx", s.postgres.URL()+"&default_query_exec_mode=exec"
	}
	if s.db, err = sql.Open(driver, address); err != nil {
		return err
	}
	s.onClose(func() { _ = s.db.Close() })
	if s.setup == embedded {
		s.db.SetMaxIdleConns(0) // an open connection would spare a restarted gateway the recovery of the file
		return nil
	}
	return s.preparePostgres(ctx)
}

func (s *site) preparePostgres(ctx context.Context) error {
	statements := []string{"CREATE ROLE " + databaseUser + " LOGIN", "GRANT ALL ON SCHEMA public TO " + databaseUser}
	if s.disk != nil {
		if err := s.postgres.Own(s.disk.dir); err != nil {
			return err
		}
		statements = append(statements, fmt.Sprintf("CREATE TABLESPACE small OWNER %s LOCATION '%s'", databaseUser, s.disk.dir),
			"ALTER ROLE "+databaseUser+" SET default_tablespace = small")
	}
	for _, statement := range statements {
		if _, err := s.db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	pool, address, err := s.postgres.StartPgBouncer(ctx, databaseUser)
	if err == nil {
		s.poolAddress = address
		s.onClose(pool.Kill)
	}
	return err
}

func (s *site) startQueue(ctx context.Context) (err error) {
	switch s.setup {
	case cluster:
		s.nodes, err = servers.StartCluster(ctx, s.programs.nats, s.dir, 3)
	case single:
		s.nodes = make([]*servers.NATS, 1)
		s.nodes[0], err = servers.StartNATS(ctx, s.programs.nats, s.path("n0"))
	case embedded:
		s.queueAddresses = make([]string, 1)
		s.queueAddresses[0], err = servers.FreeAddress(ctx)
	}
	if err != nil {
		return err
	}
	for _, node := range s.nodes {
		s.queueAddresses = append(s.queueAddresses, node.Address())
		s.onClose(func() { node.Kill() })
	}
	if s.injects("clock") {
		if err := s.giveNodesClocks(ctx); err != nil {
			return err
		}
	}
	conn, err := nats.Connect(strings.Join(s.queueAddresses, ","), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(pollInterval), nats.ReconnectJitter(0, 0), nats.ReconnectBufSize(-1), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		return err
	}
	s.onClose(conn.Close)
	if s.js, err = jetstream.New(conn, jetstream.WithPublishAsyncTimeout(5*time.Second)); err != nil {
		return err
	}
	for _, name := range s.streams {
		s.feeds = append(s.feeds, s.newFeed(name))
	}
	if s.hasSideFeeds {
		for _, name := range sideFeedNames {
			s.feeds = append(s.feeds, s.newFeed(name))
		}
	}
	return nil
}

func (s *site) restartNode(ctx context.Context, node int) error {
	return s.nodes[node].RestartAs(ctx, s.programs.nats, s.nodeClock(node).setting())
}

// feedsNamed returns those of some feeds that the site has.
func (s *site) feedsNamed(names ...string) []*feed {
	return slices.DeleteFunc(slices.Clone(s.feeds), func(f *feed) bool { return !slices.Contains(names, f.name) })
}

// streamed returns the feeds that read a stream.
func (s *site) streamed() []*feed {
	return slices.DeleteFunc(slices.Clone(s.feeds), func(f *feed) bool { return f.name == captured })
}

func (s *site) makeStreams(ctx context.Context) error {
	for _, f := range s.streamed() {
		if err := f.makeStream(ctx); err != nil {
			return err
		}
	}
	if s.hasSideFeeds {
		return s.makeDownstream(ctx)
	}
	return nil
}

func (s *site) writeFeeds() error {
	if err := os.MkdirAll(s.path("feeds"), 0o700); err != nil {
		return err
	}
	for _, f := range s.feeds {
		file := strings.Replace(f.file, "EXPORTS", strconv.Quote(s.path("exports")), 1)
		if err := os.WriteFile(s.path("feeds/"+f.name+".yaml"), []byte(file), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) startGateways(ctx context.Context, fail func(error)) error {
	if err := s.writeFeeds(); err != nil {
		return err
	}
	var err error
	if s.operator, err = s.newGateway(ctx, "operator", false); err == nil && s.hasSideFeeds {
		err = errors.Join(s.makeOwnTables(ctx), s.installCapture(ctx))
	}
	if err != nil {
		return err
	}
	for i := range s.gateways {
		g, err := s.newGateway(ctx, gatewayName(i), i%len(mixedRoles) == 1)
		if err != nil {
			return err
		}
		if s.name == "faults" && s.setup != embedded {
			g.Settings = append(g.Settings, "ROLES="+rolesOf(i))
		}
		g.fail = fail
		if err := g.start(ctx); err != nil {
			return err
		}
		s.onClose(g.kill)
		s.members = append(s.members, g)
	}
	return until(ctx, recoveryTime, func() error {
		reports, err := s.number(ctx, "SELECT count(*) FROM ctrl_gateway")
		if want := len(s.members) * len(s.feeds); err != nil || reports < want {
			return errors.Join(fmt.Errorf("ctrl_gateway has %d of %d rows", reports, want), err)
		}
		return nil
	})
}

func (s *site) newGateway(ctx context.Context, name string, pooled bool) (g *gateway, err error) {
	g = &gateway{name: name, logPath: s.path(name + ".log")}
	g.Program = s.programs.gateway
	g.Settings = append([]string{
		"FEEDS=" + s.path("feeds"), "DATA_DIR=" + s.path(g.name), "HTTP_ADDR=off", fmt.Sprint("NATS_REPLICAS=", len(s.queueAddresses)),
	}, s.settings...)
	if s.hasSideFeeds {
		g.Settings = append(g.Settings, "ARCHIVE_DIR="+s.path("archive"), "BACKUP_DIR="+s.path("backups"))
	}
	if s.setup == embedded {
		g.Settings = append(g.Settings, "DATABASE_URL=sqlite:"+s.path("tables/warehouse.db"), "NATS_LISTEN="+s.queueAddresses[0],
			"DATA_DIR="+s.path("embedded")) // commands find the queue through it
		return g, nil
	}
	database := s.postgres.Address()
	if pooled {
		database = s.poolAddress
	}
	if g.database, err = newWire(ctx, database); err != nil {
		return nil, err
	}
	s.onClose(g.database.cut)
	if g.queue, err = newWire(ctx, s.queueAddresses...); err != nil {
		return nil, err
	}
	s.onClose(g.queue.cut)
	g.Settings = append(g.Settings, "NATS_URL="+g.queue.addresses(),
		fmt.Sprintf("DATABASE_URL=postgres://%s@%s/postgres?sslmode=disable&application_name=%s", databaseUser, g.database.addresses(), g.name))
	return g, nil
}

func rolesOf(member int) string { return mixedRoles[member%len(mixedRoles)] }

func (s *site) stopGateways() error {
	var errs []error
	for _, g := range s.members {
		errs = append(errs, g.stop())
	}
	return errors.Join(errs...)
}
