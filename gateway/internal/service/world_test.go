package service_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/builtin"
	"github.com/bucketgate/bucketgate/gateway/internal/base/config"
	"github.com/bucketgate/bucketgate/gateway/internal/service"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/embedded"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/gateway/internal/source/natsjs"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/sqlite"
	"github.com/bucketgate/bucketgate/sink/status/verify"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const feedFile = `
name: pay
source:
  nats: {stream: PAY, subject: pay}
format: json
event_time: at
columns:
  id: {type: bigint, required: true}
  till: int
  at: timestamp
deliver:
  fact_pay:
    kind: fact
    columns: [id]
    dimensions:
      dim_till: {key: [till]}
  till_days:
    kind: aggregate
    priority: 2
    every: day
    by: [till]
    measures: {payments: count, ids: sum(id)}
`

// queue is a real NATS stream or a simulated MQ queue, which successive processes connect to.
type queue struct {
	// connect returns a new process's source, and a function that cuts its connections as a crash would.
	connect func() (_ source.Source, sever func())
}

var queues = map[string]func(*testing.T) queue{
	"NATS work queue":    func(t *testing.T) queue { t.Helper(); return natsQueue(t, jetstream.WorkQueuePolicy) },
	"NATS limits stream": func(t *testing.T) queue { t.Helper(); return natsQueue(t, jetstream.LimitsPolicy) },
	"MQ":                 mqQueue,
}

func natsQueue(t *testing.T, retention jetstream.RetentionPolicy) queue {
	t.Helper()
	server, err := embedded.Start(embedded.Options{Dir: t.TempDir()}, zap.NewNop())
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	conn, err := nats.Connect("", nats.InProcessServer(server))
	must(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	must(t, err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "PAY", Subjects: []string{"pay"}, Retention: retention})
	must(t, err)
	return queue{func() (source.Source, func()) {
		w := &wire{server: server}
		options := natsjs.Options{Server: w, AckWait: 2 * time.Second}
		return natsjs.New(options, "pay", schema.NATSSource{Stream: "PAY", Subject: "pay"}, zap.NewNop()), w.sever
	}}
}

// wire is one process's connections to a NATS server.
type wire struct {
	server  *embedded.Server
	mu      sync.Mutex
	conns   []net.Conn
	severed bool
}

func (w *wire) InProcessConn() (net.Conn, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.severed {
		return nil, net.ErrClosed
	}
	conn, err := w.server.InProcessConn()
	if err == nil {
		w.conns = append(w.conns, conn)
	}
	return conn, err
}

func (w *wire) sever() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.severed = true
	for _, conn := range w.conns {
		_ = conn.Close() // the client may have closed it already
	}
}

func mqQueue(t *testing.T) queue {
	t.Helper()
	manager := mqsim.New(t, mqsim.Config{Queues: []string{"PAY"}, MaxUncommitted: 4})
	return queue{func() (source.Source, func()) {
		src := ibmmq.New(manager.Dial, ibmmq.Options{Target: mqsim.Target, Connections: 3}, schema.MQSource{Queue: "PAY"}, zap.NewNop())
		return src, func() { manager.DropConnections()() }
	}}
}

// world is a queue and a warehouse, and what has been sent to them.
type world struct {
	t     *testing.T
	queue queue
	feed  *schema.Feed
	path  string
	sent  int
}

func newWorld(t *testing.T, q queue) *world {
	t.Helper()
	feed, err := builtin.Parser.Parse("pay.yaml", []byte(feedFile))
	must(t, err)
	return &world{t: t, queue: q, feed: feed, path: filepath.Join(t.TempDir(), "warehouse.db")}
}

func isBad(id int) bool { return id%7 == 0 }

func (w *world) publish(count int) {
	src, _ := w.queue.connect()
	publisher, err := src.(source.Writable).Publisher(w.t.Context())
	must(w.t, err)
	for range count {
		w.sent++
		payload := fmt.Sprintf(`{"id":%d,"till":%d,"at":"2026-03-01T12:00:00Z"}`, w.sent, w.sent%3)
		if isBad(w.sent) {
			payload = fmt.Sprintf(`{"id":%d,`, w.sent)
		}
		must(w.t, publisher.Publish(w.t.Context(), []byte(payload)))
	}
	_, err = publisher.Flush(w.t.Context())
	must(w.t, errors.Join(err, publisher.Close(), src.Close()))
}

func (w *world) open(database sink.Database) *sink.Store {
	store, err := sink.Open([]sink.Database{database}, "sqlite:"+w.path, sink.ReadWrite, builtin.Parser)
	must(w.t, err)
	return store
}

func settings() *config.Settings {
	return &config.Settings{
		BucketSize: 10, BucketMaxAge: config.Duration(time.Hour), BucketMaxBytes: 1 << 20, Loaders: 2, Deliverers: 2,
		Roles: config.Roles{config.Loader, config.Deliverer, config.Cleaner}, CleanInterval: config.Duration(time.Hour), LogRetain: config.Duration(time.Hour),
	}
}

// mqSource reads the queue PAY until the test ends.
func mqSource(t *testing.T) (*mqsim.Manager, source.Source) {
	t.Helper()
	manager := mqsim.New(t, mqsim.Config{Queues: []string{"PAY"}})
	src := ibmmq.New(manager.Dial, ibmmq.Options{Target: mqsim.Target}, schema.MQSource{Queue: "PAY"}, zap.NewNop())
	t.Cleanup(func() { _ = src.Close() })
	return manager, src
}

// run has a gateway run the feed on a source until the test ends, and then closes its store.
func (w *world) run(c service.Config, src source.Source) *service.Service {
	c.Feeds, c.Sources, c.Log = []*schema.Feed{w.feed}, map[string]source.Source{"pay": src}, zap.NewNop()
	gateway, ended := service.New(c), make(chan error)
	go func() { ended <- gateway.Run(w.t.Context()) }()
	w.t.Cleanup(func() { must(w.t, errors.Join(<-ended, c.Store.Close())) })
	return gateway
}

// audit checks every message sent against the facts, the aggregate, the rejects and the ledger.
func (w *world) audit(ctx context.Context) error {
	var good, bad []string
	var sum int
	for id := 1; id <= w.sent; id++ {
		if isBad(id) {
			bad = append(bad, fmt.Sprintf(`{"id":%d,`, id))
		} else {
			good, sum = append(good, fmt.Sprint(id)), sum+id
		}
	}
	db, err := sql.Open("sqlite", w.path)
	must(w.t, err)
	defer db.Close()
	var problems []error
	for query, want := range map[string]string{
		"SELECT group_concat(id, ' ' ORDER BY id) FROM fact_pay JOIN dim_till USING (till_key) WHERE till = id % 3": strings.Join(good, " "),
		"SELECT group_concat(payload, ' ' ORDER BY length(payload), payload) FROM ctrl_reject":                      strings.Join(bad, " "),
		"SELECT sum(payments) || ' ' || CAST(sum(ids) AS INTEGER) FROM till_days":                                   fmt.Sprint(len(good), sum),
		"SELECT message_count FROM ctrl_feed":                                                                       fmt.Sprint(w.sent),
		"SELECT count(*) FROM ctrl_bucket WHERE status <> 'deleted'":                                                "0",
		"SELECT count(*) FROM sqlite_schema WHERE name LIKE 'stage%'":                                               "0",
	} {
		var got sql.NullString
		if err := db.QueryRowContext(ctx, query).Scan(&got); err != nil || got.String != want {
			problems = append(problems, errors.Join(fmt.Errorf("%s\n got %s\nwant %s", query, got.String, want), err))
		}
	}
	store := w.open(sqlite.Database)
	defer store.Close()
	verification, err := verify.Feed(ctx, store, "pay")
	for _, mismatch := range verification.Mismatches {
		problems = append(problems, errors.New(mismatch))
	}
	return errors.Join(append(problems, err)...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
