package selftest_test

import (
	"context"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/bucketgate/bucketgate/gateway/internal/cli"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/db2"
	"github.com/bucketgate/bucketgate/sink/db2/db2test"
	"github.com/bucketgate/bucketgate/sink/postgres"
	"github.com/bucketgate/bucketgate/sink/sinktest"
	"github.com/bucketgate/bucketgate/sink/sqlite"
)

const (
	queue  = "SCRATCH"
	secret = "swordfish"
)

// site is an installation, which starts with SQLite and the embedded queue. Its commands run in this process, where
// they can reach the stand-ins. Settings come from the environment, so the tests run one at a time.
type site struct {
	t       *testing.T
	dir     string // the working and the temporary folder
	secrets []string

	broker  *server.Server
	manager *mqsim.Manager
	second  *mqsim.Manager // another queue manager with the same queue
	db      *sql.DB
	schemas string // a query that counts the sandbox schemas in db

	// onLine is called with each line that a command prints.
	onLine func(line string)
	output strings.Builder
}

func newSite(t *testing.T) *site {
	t.Helper()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "BUCKETGATE_") && !strings.HasPrefix(name, "BUCKETGATE_TEST_") {
			t.Setenv(name, "")
		}
	}
	s := &site{t: t, dir: t.TempDir(), secrets: []string{secret, mqsim.Target.Password}}
	t.Chdir(s.dir)
	t.Setenv("TMPDIR", s.dir)
	return s
}

func (s *site) set(name, value string) { s.t.Setenv("BUCKETGATE_"+name, value) }

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) withNATS() *site {
	var err error
	s.broker, err = server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: s.t.TempDir(), NoSigs: true,
		Username: "gateway", Password: secret,
	})
	s.must(err)
	s.broker.Start()
	s.t.Cleanup(s.broker.WaitForShutdown)
	s.t.Cleanup(s.broker.Shutdown)
	if !s.broker.ReadyForConnections(time.Minute) {
		s.t.Fatal("the NATS server did not start")
	}
	s.set("NATS_URL", "nats://gateway:"+secret+"@"+s.broker.Addr().String())
	return s
}

func (s *site) withMQ() *site { return s.withManager(mqsim.Config{}) }

func (s *site) withManager(config mqsim.Config) *site {
	config.Queues, config.Aliases = []string{queue}, map[string]string{"ALIAS": queue}
	s.manager = mqsim.New(s.t, config)
	target := mqsim.Target
	s.set("MQ_CONNECTION_NAME", target.ConnectionName)
	s.set("MQ_QUEUE_MANAGER", target.QueueManager)
	s.set("MQ_CHANNEL", target.Channel)
	s.set("MQ_USER", target.User)
	s.set("MQ_PASSWORD", target.Password)
	return s
}

// usePostgres returns the database's URL.
func (s *site) usePostgres() string {
	address := sinktest.PostgresURL(s.t)
	s.schemas = "SELECT COUNT(*) FROM pg_namespace WHERE nspname = 'bucketgate_selftest'"
	s.connect(sql.Open("pgx", address))
	s.useDatabase(address)
	return address
}

func (s *site) useDb2() *db2test.Server {
	standIn := db2test.New(s.t)
	s.schemas = "SELECT COUNT(*) FROM SYSCAT.SCHEMATA WHERE SCHEMANAME = 'BUCKETGATE_SELFTEST'"
	s.connect(db2test.Connect(standIn.URL))
	s.useDatabase(standIn.URL)
	return standIn
}

func (s *site) useDatabase(address string) {
	parsed, err := url.Parse(address)
	s.must(err)
	if password, _ := parsed.User.Password(); password != "" && password != parsed.User.Username() {
		s.secrets = append(s.secrets, password)
	}
	s.set("DATABASE_URL", address)
}

func (s *site) connect(db *sql.DB, err error) {
	s.must(err)
	s.db = db
	s.t.Cleanup(func() { s.must(db.Close()) })
}

func (s *site) exec(statement string) {
	s.t.Helper()
	_, err := s.db.ExecContext(s.t.Context(), statement)
	s.must(err)
}

func (s *site) query(query string) (result string) {
	s.t.Helper()
	s.must(s.db.QueryRowContext(s.t.Context(), query).Scan(&result))
	return result
}

// useFeed gives the site a feed named sales, outside its working folder.
func (s *site) useFeed(source string) {
	path := filepath.Join(s.t.TempDir(), "sales.yaml")
	feed := "name: sales\nsource: " + source + "\ncolumns: {n: int}\ndeliver: {selftest_fact: {kind: fact}}"
	s.must(os.WriteFile(path, []byte(feed), 0o600))
	s.set("FEEDS", path)
}

func (s *site) Write(p []byte) (int, error) {
	if s.onLine != nil {
		s.onLine(string(p))
	}
	return s.output.Write(p)
}

// run runs a command line, which must exit with the status, print each text, and print no secret.
func (s *site) run(ctx context.Context, args string, status int, texts ...string) {
	s.t.Helper()
	s.output.Reset()
	var log strings.Builder
	program := cli.Program{
		Databases: []sink.Database{sqlite.Database, postgres.Database, db2.Database(db2test.DriverName)},
		Stdin:     strings.NewReader(`{"n":1}`), Stdout: s, Stderr: &log,
	}
	if s.manager != nil {
		program.MQ = s.manager.Dial
	}
	if s.second != nil {
		program.MQ = mqsim.DialAny(s.manager, s.second)
	}
	got := program.Run(ctx, strings.Fields(args))
	printed := s.output.String() + log.String()
	if got != status {
		s.t.Fatalf("%s: exit status %d, want %d:\n%.4000s", args, got, status, printed)
	}
	for _, text := range texts {
		if !strings.Contains(printed, text) {
			s.t.Errorf("%s did not print %q:\n%.4000s", args, text, printed)
		}
	}
	for _, secret := range s.secrets {
		if strings.Contains(printed, secret) {
			s.t.Errorf("%s printed the password %s", args, secret)
		}
	}
}

// command is the command line of a short self-test on the site's queue.
func (s *site) command() string {
	if s.manager != nil {
		return "selftest --messages 200 --queue " + queue
	}
	return "selftest --messages 200"
}

func (s *site) selftest(status int, texts ...string) {
	s.t.Helper()
	s.run(s.t.Context(), s.command(), status, texts...)
}

// after calls a function when a step has passed, before the next begins.
func (s *site) after(step string, do func()) {
	s.onLine = func(line string) {
		if strings.HasPrefix(line, "passed  "+step) {
			do()
		}
	}
}

func (s *site) expectNothingLeft() {
	s.t.Helper()
	files, err := os.ReadDir(s.dir)
	s.must(err)
	if len(files) > 0 {
		s.t.Errorf("files are left: %v", files)
	}
	if s.db != nil && s.query(s.schemas) != "0" {
		s.t.Error("the schema is left")
	}
	if s.broker != nil && s.streams() > 0 {
		s.t.Error("the stream is left")
	}
	if s.manager != nil {
		if stats := s.manager.Stats(); len(s.manager.Ready(queue))+stats.Uncommitted+stats.Connected > 0 {
			s.t.Errorf("%d messages are left, and the queue manager has %+v", len(s.manager.Ready(queue)), stats)
		}
	}
}

func (s *site) streams() int {
	info, err := s.broker.Jsz(nil)
	s.must(err)
	return info.Streams
}
