package db2_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/schema/convert"
	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/db2"
	"github.com/bucketgate/bucketgate/sink/db2/db2test"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/load"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/status/verify"
)

var standIn = db2.Database(db2test.DriverName)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mentions(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one that mentions %q", err, part)
		}
	}
}

// tills returns the tests' feed, with each old text replaced by the new one after it.
func tills(t *testing.T, oldNew ...string) *schema.Feed {
	t.Helper()
	text, err := os.ReadFile("../testdata/tills.yaml")
	must(t, err)
	feed, err := rig.Parser.Parse("tills.yaml", []byte(strings.NewReplacer(oldNew...).Replace(string(text))))
	must(t, err)
	return feed
}

func open(t *testing.T, url string) *sink.Store {
	t.Helper()
	store, err := sink.Open([]sink.Database{standIn}, url, sink.ReadWrite, rig.Parser)
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

// gateway runs the steps of a gateway process one at a time. Between steps it keeps only its connections.
type gateway struct {
	t        *testing.T
	server   *db2test.Server
	operator *sql.DB
	store    *sink.Store
	feed     *control.Feed
}

func start(t *testing.T, oldNew ...string) *gateway {
	t.Helper()
	return startOn(t, db2test.New(t), "", tills(t, oldNew...))
}

func startOn(t *testing.T, server *db2test.Server, options string, file *schema.Feed) *gateway {
	t.Helper()
	g := &gateway{t: t, server: server, store: open(t, server.URL+options)}
	var err error
	g.operator, err = db2test.Connect(server.URL)
	must(t, err)
	t.Cleanup(func() { _ = g.operator.Close() })
	must(t, migrate.Prepare(t.Context(), g.store))
	g.feed, err = migrate.Register(t.Context(), g.store, file)
	must(t, err)
	return g
}

// reserve fills a bucket and reserves its partition.
func (g *gateway) reserve(fill func(*bucketer.Bucket)) (*load.Ledger, *load.Pending, error) {
	ledger, err := load.OpenLedger(g.t.Context(), g.feed)
	if err != nil {
		return nil, nil, err
	}
	bucket := bucketer.New(g.feed.Feed, schema.Limits{Size: 100, MaxAge: time.Minute, MaxBytes: 64 << 20})
	load := ledger.Begin(bucket)
	fill(bucket)
	bucket.OpenedAt, bucket.Reason = time.Now(), bucketer.ByDrain
	return ledger, load, ledger.Reserve(g.t.Context(), load)
}

func (g *gateway) load(fill func(*bucketer.Bucket)) error {
	ledger, load, err := g.reserve(fill)
	if err != nil {
		return err
	}
	return ledger.Commit(g.t.Context(), load, nil)
}

// payment adds one message to a bucket. Payments with the same receipt number are the same message.
func (g *gateway) payment(receipt int, till, at string) func(*bucketer.Bucket) {
	return func(b *bucketer.Bucket) {
		var row value.Row
		for i, text := range []string{fmt.Sprint(receipt), till, "Turku", at, "2", "1.25", "0.5", "false", "2026-04-01"} {
			converter := convert.New(g.feed.Feed, i)
			v, err := converter.Convert([]byte(text))
			must(g.t, err)
			row = append(row, v)
		}
		b.AddRows(bucketer.Receipt{Scope: "TILLS", Seq: uint64(receipt), Stamp: int64(receipt)}, 0, []value.Row{row}, false)
	}
}

const noon = "2026-03-01T12:00:00Z"

func (g *gateway) pay(receipt int) error { return g.load(g.payment(receipt, "T1", noon)) }

func (g *gateway) deliver() error {
	for _, d := range deliver.All(g.feed) {
		for found := true; found; {
			delivery, more, err := d.DeliverNext(g.t.Context())
			if found = more; err != nil || delivery.Failure != nil {
				return errors.Join(err, delivery.Failure)
			}
		}
	}
	return nil
}

func (g *gateway) cleanOnce() clean.Result {
	g.t.Helper()
	pass, err := clean.Drop(g.t.Context(), g.feed, 0)
	must(g.t, err)
	return pass
}

func (g *gateway) clean() (err error) {
	for pass := (clean.Result{More: true}); err == nil && (pass.More || pass.Blocked); {
		if err = clean.Sweep(g.t.Context(), g.feed, -time.Second); err == nil {
			pass, err = clean.Drop(g.t.Context(), g.feed, 0)
		}
	}
	return err
}

// life takes a payment through its whole life, from the queue to the warehouse. It stops at the first error.
func (g *gateway) life(receipt int) error {
	err := g.pay(receipt)
	if err == nil {
		err = g.deliver()
	}
	if err == nil {
		err = g.clean()
	}
	return err
}

func (g *gateway) exec(statement string) {
	g.t.Helper()
	_, err := g.operator.ExecContext(g.t.Context(), statement)
	must(g.t, err)
}

func (g *gateway) expect(query string, want any) {
	g.t.Helper()
	var got string
	must(g.t, g.operator.QueryRowContext(g.t.Context(), query).Scan(&got))
	if got != fmt.Sprint(want) {
		g.t.Fatalf("%s gives %s, want %v", query, got, want)
	}
}

// expectSettled checks that each payment is in the warehouse once, and that every bucket has been dropped.
func (g *gateway) expectSettled(payments int) {
	g.t.Helper()
	g.expect("SELECT COUNT(*) FROM bucketgate.fact_payment", payments)
	g.expect("SELECT COUNT(DISTINCT receipt) FROM bucketgate.fact_payment", payments)
	g.expect("SELECT SUM(payments) FROM bucketgate.till_hours", payments)
	g.expect("SELECT COUNT(*) FROM bucketgate.ctrl_bucket WHERE status <> 'created'", payments)
	g.expect("SELECT COUNT(*) FROM bucketgate.ctrl_bucket WHERE status = 'deleted'", payments)
	g.expect("SELECT COUNT(*) FROM SYSCAT.TABLES WHERE TABNAME LIKE 'BG_DETACHED%'", 0)
	g.expect(`SELECT COUNT(*) - (SELECT COUNT(*) FROM bucketgate.ctrl_bucket WHERE status = 'created')
		FROM SYSCAT.DATAPARTITIONS WHERE TABNAME = 'STAGE_TILLS'`, 1) // the anchor
	v, err := verify.Feed(g.t.Context(), g.store, "tills")
	if err != nil || len(v.Mismatches) > 0 {
		g.t.Fatalf("verify: %v %q", err, v.Mismatches)
	}
}
