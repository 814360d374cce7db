package monitoring

import (
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/control/heartbeat"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
)

// FlowTests are the cases for pauses, brakes and shedding.
var FlowTests = rig.Tests{
	"actions are recorded":                    actionsAreRecorded,
	"a deliverer is paused":                   pausedDeliverer,
	"a paused deliverer is removed":           pausedDelivererRemoved,
	"a fact waits for its paused master data": pausedMasterData,
	"priorities change":                       changedPriorities,
	"a surplus of rejects pauses":             rejectBrake,
	"staging has a cap":                       stagingCap,
	"a bucket records its sampling rate":      sampledBucket,
}

// expectHold checks that the loader and the status both see this hold of the intake, or none.
func expectHold(g *rig.Gateway, want action.HoldKind, stagingCap int64) {
	g.Helper()
	controls, err := g.Ledger.Refresh(g.Ctx)
	g.Must(err)
	g.Equal("the loader's hold", controls.Hold(stagingCap), want)
	status, shown := g.Status(), action.HoldKind("")
	for _, hold := range status.Holds(g.Store.Now()) {
		if hold.Deliverer == "" {
			shown = hold.Kind
		}
	}
	g.Equal("the hold in the status", []any{shown, status.IntakeHeld()}, []any{want, want != ""})
}

func actionsAreRecorded(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	_, err := action.Pause(s.Ctx, g.Store, "other", "", rig.Operator)
	s.FailsWith(err, control.ErrUnknownFeed)
	_, err = action.Resume(s.Ctx, g.Store, "sales", "fact_other", rig.Operator)
	s.FailsWith(err, action.ErrUnknownDeliverer)

	s.Equal("changes", []bool{rig.Resume(g, ""), rig.Pause(g, ""), rig.Pause(g, ""), rig.Resume(g, "fact_sales")}, []bool{false, true, false, false})
	g = s.Start(rig.SalesFeed + rig.SalesCopy)
	expectHold(g, action.HoldPaused, 0)
	s.Mentions(g.Status().Holds(g.Store.Now())[0].String(), rig.Operator.By, rig.Operator.Reason, "`bucketgate resume sales`")
	s.Must(action.SetBucketSize(s.Ctx, g.Store, "sales", 500, rig.Operator))
	s.Equal("resumed", rig.Resume(g, ""), true)
	expectHold(g, "", 0)

	s.Expect("SELECT action_no, verb, setting, acted_by, reason, in_force FROM ctrl_action",
		"1|pause||ops@host|it's <late>|0", "2|set|bucket-size 500|ops@host|it's <late>|0", "3|resume||ops@host|it's <late>|0")
	flow := g.Status().Flow
	s.Equal("the latest action", flow.Actions[0], action.Action{Verb: action.Resumed, Author: rig.Operator, At: flow.ResumedAt()})
}

func pausedDeliverer(s *rig.Site) {
	g := s.Start(rig.SalesFeed + rig.SalesCopy)
	rig.Pause(g, "fact_sales")
	expectHold(g, "", 0)
	g.Load(rig.Sales(1, 2)...)
	other := s.Start(rig.SalesFeed + rig.SalesCopy)
	other.Deliver()
	other.Clean(1)
	s.Expect("SELECT name, row_count FROM ctrl_deliverer", "fact_sales|0", "fact_copy|2", "till_hours|0")
	status := g.Status()
	s.Equal("held", []bool{status.DelivererHeld("fact_sales"), status.DelivererHeld("fact_copy"), status.DelivererHeld("till_hours")},
		[]bool{true, false, true})

	rig.Resume(g, "fact_sales")
	other.ExpectSales(2)
}

func pausedMasterData(s *rig.Site) {
	g := s.Start(rig.SalesFeed + rig.SalesCopy + "  dim_till: {kind: dimension, key: [till]}\n")
	rig.Pause(g, "dim_till")
	s.Equal("held", g.Status().Flow.Held, []string{"dim_till", "fact_sales", "till_hours"})
}

func pausedDelivererRemoved(s *rig.Site) {
	g := s.Start(rig.SalesFeed + rig.SalesCopy)
	rig.Pause(g, "fact_copy")
	g.Load(rig.Sales(1, 2)...)
	g.Deliver()
	g.Clean(1)

	g = s.Start(rig.SalesFeed)
	s.Equal("holds", len(g.Status().Holds(g.Store.Now())), 0)
	g.ExpectSales(2)
	s.Expect("SELECT txn FROM {fact_copy}")
}

func changedPriorities(s *rig.Site) {
	const lateCopy = "  fact_copy: {kind: fact, priority: 3, columns: [txn]}\n"
	old := s.Start(rig.SalesFeed + rig.SalesCopy)
	old.Load(rig.Sales(1, 1)...)
	old.Load(rig.Sales(2, 2)...)
	old.DeliverNext("fact_copy")
	old.Drain("fact_sales")
	s.Equal("behind the copy", old.Drain("till_hours"), []int64{1})

	g := s.Start(rig.SalesFeed + lateCopy)
	_, _, err := old.Deliverer("fact_copy").DeliverNext(s.Ctx)
	s.FailsWith(err, sink.ErrFeedChanged)
	s.Equal("the copy, now last", g.Drain("fact_copy"), []int64{})
	s.Equal("no longer behind it", g.Drain("till_hours"), []int64{2})
	g.ExpectSales(2)
	s.Expect("SELECT txn FROM {fact_copy}", "1", "2")
	s.Expect("SELECT priority FROM ctrl_deliverer WHERE name = 'fact_copy'", "3")
}

func rejectBrake(s *rig.Site) {
	const limit = 6
	gateways := []*rig.Gateway{s.Start(rig.SalesFeed), s.Start(rig.SalesFeed)}
	g, next, buckets := gateways[0], 1, 0
	load := func(good, bad int, want action.HoldKind) {
		s.Helper()
		messages := rig.Sales(next, next+good+bad-1)
		for i := range bad {
			messages[i].Rows, messages[i].Reject = nil, bucketer.Reject{Payload: []byte("x"), Envelope: []byte("{}"), Origin: "here", Reason: "bad"}
		}
		next, buckets = next+len(messages), buckets+1
		by := gateways[buckets%len(gateways)]
		l := by.Reserve(messages...)
		l.RejectBrake = limit
		by.Commit(l)
		expectHold(g, want, 0)
	}
	load(30, 0, "") // earlier good messages do not offset later rejects
	load(0, 5, "")
	load(9, 1, "") // and earlier rejects are forgotten
	load(1, 4, "")
	load(3, 3, "")
	load(1, 0, "")
	load(0, 3, "")
	load(0, 1, action.HoldRejects)
	load(0, 1, action.HoldRejects)
	s.Expect("SELECT verb, reason FROM ctrl_action", "brake|up to bucket 8, rejects outnumbered the other messages by 6")

	rig.Resume(g, "")
	load(0, 5, "")
	load(0, 1, action.HoldRejects)
	g.Verify()
}

func stagingCap(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	limit := g.Load(rig.Sales(1, 2)...).Summary.Bytes + 1
	s.Must(heartbeat.Report(s.Ctx, g.Store, "sales", heartbeat.Gateway{Name: "a", Roles: "loader", StagingCap: limit}))
	expectHold(g, "", limit)
	g.Load(rig.Sales(3, 4)...)
	expectHold(g, action.HoldStaging, limit)
	g.Deliver()
	expectHold(g, action.HoldStaging, limit)
	g.Clean()
	expectHold(g, "", limit)
}

func sampledBucket(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	g.Load(rig.Sales(1, 1)...)
	load := g.Fill(rig.Sales(2, 2)...)
	load.Bucket.Sample = 0.25
	load.Bucket.AddShed(rig.Receipt(3), 0)
	load.Bucket.AddShed(rig.Receipt(4), 0)
	load.Bucket.AddFiltered(rig.Receipt(5), 0)
	s.Must(g.Ledger.Reserve(s.Ctx, load))
	g.Commit(load)
	s.Equal("a shed message is known when it comes again", g.Ledger.Contains(s.Ctx, rig.Receipt(3)), true)
	g.ExpectSales(2)
	s.Expect("SELECT bucket_id, filtered_count, shed_count, sample_rate FROM "+rig.TakenBuckets, "1|0|0|1", "2|1|2|0.25")

	status, now := g.Status(), g.Store.Now()
	s.Mentions(status.Holds(now)[0].String(), "only 25% are kept", "2 have been shed")
	s.Equal("holds an hour later", len(status.Holds(now.Add(time.Hour))), 0)
}
