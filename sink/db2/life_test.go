package db2_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/clean"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/db2/db2test"
	"github.com/bucketgate/bucketgate/sink/migrate"
	"github.com/bucketgate/bucketgate/sink/sinktest"
	"github.com/bucketgate/bucketgate/sink/status"
	"github.com/bucketgate/bucketgate/sink/status/search"
	"github.com/bucketgate/bucketgate/sink/status/verify"
)

// record starts to record statements. Each call of sent returns those since the previous call.
func record(server *db2test.Server) (sent func() string) {
	var script strings.Builder
	server.Intercept(func(step db2test.Step) db2test.Fault {
		script.WriteString(strings.Join(strings.Fields(step.Statement), " ") + ";\n")
		return db2test.Fault{}
	})
	return func() string { defer script.Reset(); return script.String() }
}

func TestEveryStatementOfABucketsLife(t *testing.T) {
	t.Parallel()
	g := start(t)
	sent := record(g.server)
	var script string
	for _, phase := range []struct {
		name string
		run  func() error
	}{
		{"Make partitions ahead, reserve one, and load it", func() error {
			return g.load(func(b *bucketer.Bucket) {
				g.payment(1, "T1", noon)(b)
				g.payment(2, "T2", noon)(b)
				b.AddReject(bucketer.Receipt{Scope: "TILLS", Seq: 3, Stamp: 3}, bucketer.Reject{Payload: []byte("{"), Reason: "broken"})
			})
		}},
		{"Deliver", g.deliver},
		{"Detach, wait, and drop", g.clean},
		{"Verify", func() error { _, err := verify.Feed(t.Context(), g.store, "tills"); return err }},
		{"Prune", func() error { return clean.Prune(t.Context(), g.feed, clean.Retention{}) }},
	} {
		must(t, phase.run())
		script += "-- " + phase.name + "\n" + sent()
	}
	sinktest.Golden(t, "testdata/life.sql", script)
}

func TestALowerCaseSchemaIsFoundAgain(t *testing.T) {
	t.Parallel()
	server := db2test.New(t)
	must(t, startOn(t, server, "?schema=sales", tills(t)).life(1))
	sent := record(server)
	g := startOn(t, server, "?schema=sales", tills(t))
	if script := sent(); strings.Contains(script, "CREATE ") {
		t.Errorf("the second start sent:\n%s", script)
	}
	must(t, g.life(2))
	g.expect(`SELECT COUNT(*) FROM "SALES"."FACT_PAYMENT"`, 2)
}

func TestGatewaysShareThePartitionsMadeAhead(t *testing.T) {
	t.Parallel()
	const gateways, each = 3, 12
	server := db2test.New(t)
	var all []*gateway
	for range gateways {
		all = append(all, startOn(t, server, "", tills(t)))
	}
	var running errgroup.Group
	for i, g := range all {
		running.Go(func() error {
			for n := range each {
				if err := g.pay(1 + i*each + n); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(t, running.Wait())
	g := all[0]
	g.expect("SELECT MAX(bucket_id) FROM bucketgate.ctrl_bucket WHERE status = 'loaded'", gateways*each)
	g.expect("SELECT COUNT(*) FROM bucketgate.ctrl_bucket", 64)
	must(t, g.deliver())
	for _, g := range all {
		running.Go(g.clean)
	}
	must(t, running.Wait())
	g.expectSettled(gateways * each)
}

func TestADropWaitsForItsDetach(t *testing.T) {
	t.Parallel()
	g := start(t)
	g.server.SetDetachPolls(1000)
	must(t, g.pay(1))
	_, _, err := g.reserve(g.payment(2, "T1", noon))
	must(t, err)
	must(t, g.deliver())
	must(t, clean.Sweep(t.Context(), g.feed, 0))
	for range 2 {
		if pass := g.cleanOnce(); !pass.More || len(pass.Dropped) > 0 {
			t.Fatalf("while Db2 detaches, a pass says %+v", pass)
		}
	}
	feedStatus, err := status.Read(t.Context(), g.store, "tills")
	must(t, err)
	log, err := search.Buckets(t.Context(), g.store, search.Filter{Feed: "tills"})
	must(t, err)
	if feedStatus.Buckets[bucketlog.Detached] != 2 || feedStatus.Buckets[bucketlog.Created] != 30 || len(log) != 1 || log[0].Status != bucketlog.Detached {
		t.Errorf("the status counts %v, and the log holds %+v", feedStatus.Buckets, log)
	}
	must(t, clean.Prune(t.Context(), g.feed, clean.Retention{}))
	v, err := verify.Feed(t.Context(), g.store, "tills")
	if err != nil || len(v.Mismatches) > 0 {
		t.Errorf("verify: %v %q", err, v.Mismatches)
	}
	g.server.SetDetachPolls(1)
	if pass := g.cleanOnce(); pass.More || !slices.Equal(pass.Dropped, []int64{1}) {
		t.Errorf("once Db2 has detached, a pass says %+v", pass)
	}
	g.expectSettled(1)
}

func TestARowThatSlipsInBeforeTheDetachIsKept(t *testing.T) {
	t.Parallel()
	g := start(t)
	g.server.SetDetachPolls(1)
	must(t, g.pay(1))
	must(t, g.deliver())
	g.server.Intercept(func(step db2test.Step) db2test.Fault {
		if strings.Contains(step.Statement, "DETACH PARTITION") {
			g.exec("INSERT INTO bucketgate.stage_tills (bucket_id, receipt) VALUES (1, 99)")
		}
		return db2test.Fault{}
	})
	if pass := g.cleanOnce(); pass.More || len(pass.Kept) != 1 || !strings.Contains(pass.Kept[0], "bg_detached_1 holds 2 rows") {
		t.Fatalf("the pass says %+v", pass)
	}
	if status, err := status.Read(t.Context(), g.store, "tills"); err != nil || len(status.Kept) != 1 {
		t.Fatalf("the status holds %+v: %v", status.Kept, err)
	}
	g.exec("DELETE FROM bucketgate.bg_detached_1 WHERE receipt = 99")
	must(t, g.clean())
	g.expectSettled(1)
}

func TestAPartitionThatSomebodyRemovedIsPassedOver(t *testing.T) {
	t.Parallel()
	g := start(t)
	must(t, g.life(1))
	g.exec("ALTER TABLE bucketgate.stage_tills DETACH PARTITION bucket_2 INTO bucketgate.theirs")
	g.expect("SELECT COUNT(*) FROM SYSCAT.TABLES WHERE TABNAME = 'THEIRS'", 1)
	mentions(t, g.pay(2), "SQL0327N", "somebody has removed a partition")
	must(t, g.life(2))
	g.expectSettled(2)
}

func TestBlanksAtTheEndOfAKeyDoNotCount(t *testing.T) {
	t.Parallel()
	g := start(t)
	must(t, g.load(g.payment(1, "T1", noon)))
	must(t, g.load(g.payment(2, "T1 ", noon)))
	must(t, g.deliver())
	g.expect("SELECT COUNT(DISTINCT till_key) FROM bucketgate.fact_payment", 1)
	g.expect("SELECT payments FROM bucketgate.till_hours", 2)
}

func TestTheFirstAndTheLastInstant(t *testing.T) {
	t.Parallel()
	for _, zone := range []string{"Asia/Tokyo", "America/Lima"} {
		t.Run(zone, func(t *testing.T) {
			t.Parallel()
			g := start(t, "Europe/Helsinki", zone)
			times := []string{"0001-02-02T00:00:00Z", "9999-11-29T23:59:59.999999Z"}
			for i, at := range times {
				must(t, g.load(g.payment(i+1, "T1", at)))
				must(t, g.deliver())
			}
			must(t, g.clean())
			g.expectSettled(len(times))
		})
	}
}

func TestAnOperatorWidensANumber(t *testing.T) {
	t.Parallel()
	g := start(t)
	must(t, g.life(1))
	wider := tills(t, "units: int", "units: bigint")
	_, err := migrate.Apply(t.Context(), g.store, wider)
	mentions(t, err, "must reorganize", `REORG TABLE "BUCKETGATE"."FACT_PAYMENT"`)
	for reason := range strings.SplitSeq(err.Error(), "\n") {
		_, script, _ := strings.Cut(reason, "run: ")
		for statement := range strings.SplitSeq(script, "; ") {
			if !strings.HasPrefix(statement, "REORG") { // REORG is not SQL, but a command of Db2's command line
				g.exec(statement)
			}
		}
	}
	g = startOn(t, g.server, "", wider)
	must(t, g.life(2))
	g.expect("SELECT feed_version FROM bucketgate.ctrl_feed", 2)
	g.expectSettled(2)
}

func TestWhatABucketSharesIsNotBoundForEachRow(t *testing.T) {
	t.Parallel()
	g := start(t)
	sent := record(g.server)
	must(t, g.life(1))
	mentions(t, errors.New(sent()), "VALUES (1, '2026-03-01 12:00:00.000000', '2026-03-01 12:00:00.000000', '2026-02-28 22:00:00.000000', ")
	g.expect("SELECT COUNT(*) FROM bucketgate.till_hours WHERE period_start = '2026-03-01 12:00:00'", 1)
}

func TestLargeRejectsAreSpreadOverStatements(t *testing.T) {
	t.Parallel()
	g := start(t)
	sent := record(g.server)
	must(t, g.load(func(b *bucketer.Bucket) {
		for seq := range uint64(3) {
			b.AddReject(bucketer.Receipt{Scope: "TILLS", Seq: seq + 1, Stamp: 1}, bucketer.Reject{Payload: make([]byte, 600_000)})
		}
	}))
	if n := strings.Count(sent(), `INSERT INTO "BUCKETGATE"."CTRL_REJECT"`); n != 2 {
		t.Errorf("the rejects took %d statements, want 2", n)
	}
	g.expect("SELECT SUM(LENGTH(payload)) FROM bucketgate.ctrl_reject", 1_800_000)
}

func TestPruningDeletesByKey(t *testing.T) {
	t.Parallel()
	g := start(t)
	must(t, g.life(1))
	must(t, clean.Prune(t.Context(), g.feed, clean.Retention{}))
	g.expect("SELECT COUNT(*) FROM bucketgate.ctrl_bucket WHERE status <> 'created'", 0)
}
