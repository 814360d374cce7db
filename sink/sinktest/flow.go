package sinktest

import (
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/control/heartbeat"
)

var flowTests = tests{
	"actions are recorded":                    actionsAreRecorded,
	"a deliverer is paused":                   pausedDeliverer,
	"a paused deliverer is removed":           pausedDelivererRemoved,
	"a fact waits for its paused master data": pausedMasterData,
	"priorities change":                       changedPriorities,
	"a surplus of rejects pauses":             rejectBrake,
	"staging has a cap":                       stagingCap,
	"a bucket records its sampling rate":      sampledBucket,
}

var operator = action.Author{By: "ops@host", Reason: "it's <late>"}

func (g *gateway) pause(deliverer string) (changed bool) {
	g.Helper()
	changed, err := action.Pause(g.ctx, g.store, g.feed.Name, deliverer, operator)
	g.must(err)
	return changed
}

func (g *gateway) resume(deliverer string) (changed bool) {
	g.Helper()
	changed, err := action.Resume(g.ctx, g.store, g.feed.Name, deliverer, operator)
	g.must(err)
	return changed
}

// expectHold checks that the loader and the status both see this hold of the intake, or none.
func (g *gateway) expectHold(want action.HoldKind, stagingCap int64) {
	g.Helper()
	controls, err := g.ledger.Refresh(g.ctx)
	g.must(err)
	g.equal("the loader's hold", controls.Hold(stagingCap), want)
	status, shown := g.status(), action.HoldKind("")
	for _, hold := range status.Holds(g.store.Now()) {
		if hold.Deliverer == "" {
			shown = hold.Kind
		}
	}
	g.equal("the hold in the status", []any{shown, status.IntakeHeld()}, []any{want, want != ""})
}

func actionsAreRecorded(s *site) {
	g := s.start(salesFeed)
	_, err := action.Pause(s.ctx, g.store, "other", "", operator)
	s.failsWith(err, control.ErrUnknownFeed)
	_, err = action.Resume(s.ctx, g.store, "sales", "fact_other", operator)
	s.failsWith(err, action.ErrUnknownDeliverer)

	s.equal("changes", []bool{g.resume(""), g.pause(""), g.pause(""), g.resume("fact_sales")}, []bool{false, true, false, false})
	g = s.start(salesFeed + salesCopy)
	g.expectHold(action.HoldPaused, 0)
	s.mentions(g.status().Holds(g.store.Now())[0].String(), operator.By, operator.Reason, "`bucketgate resume sales`")
	s.must(action.SetBucketSize(s.ctx, g.store, "sales", 500, operator))
	s.equal("resumed", g.resume(""), true)
	g.expectHold("", 0)

	s.expect("SELECT action_no, verb, setting, acted_by, reason, in_force FROM ctrl_action",
		"1|pause||ops@host|it's <late>|0", "2|set|bucket-size 500|ops@host|it's <late>|0", "3|resume||ops@host|it's <late>|0")
	flow := g.status().Flow
	s.equal("the latest action", flow.Actions[0], action.Action{Verb: action.Resumed, Author: operator, At: flow.ResumedAt()})
}

func pausedDeliverer(s *site) {
	g := s.start(salesFeed + salesCopy)
	g.pause("fact_sales")
	g.expectHold("", 0)
	g.load(sales(1, 2)...)
	other := s.start(salesFeed + salesCopy)
	other.deliver()
	other.clean(1)
	s.expect("SELECT name, row_count FROM ctrl_deliverer", "fact_sales|0", "fact_copy|2", "till_hours|0")
	status := g.status()
	s.equal("held", []bool{status.DelivererHeld("fact_sales"), status.DelivererHeld("fact_copy"), status.DelivererHeld("till_hours")},
		[]bool{true, false, true})

	g.resume("fact_sales")
	other.expectSales(2)
}

func pausedMasterData(s *site) {
	g := s.start(salesFeed + salesCopy + "  dim_till: {kind: dimension, key: [till]}\n")
	g.pause("dim_till")
	s.equal("held", g.status().Flow.Held, []string{"dim_till", "fact_sales", "till_hours"})
}

func pausedDelivererRemoved(s *site) {
	g := s.start(salesFeed + salesCopy)
	g.pause("fact_copy")
	g.load(sales(1, 2)...)
	g.deliver()
	g.clean(1)

	g = s.start(salesFeed)
	s.equal("holds", len(g.status().Holds(g.store.Now())), 0)
	g.expectSales(2)
	s.expect("SELECT txn FROM {fact_copy}")
}

func changedPriorities(s *site) {
	const lateCopy = "  fact_copy: {kind: fact, priority: 3, columns: [txn]}\n"
	old := s.start(salesFeed + salesCopy)
	old.load(sales(1, 1)...)
	old.load(sales(2, 2)...)
	old.deliverNext("fact_copy")
	old.drain("fact_sales")
	s.equal("behind the copy", old.drain("till_hours"), []int64{1})

	g := s.start(salesFeed + lateCopy)
	_, _, err := old.deliverer("fact_copy").DeliverNext(s.ctx)
	s.failsWith(err, sink.ErrFeedChanged)
	s.equal("the copy, now last", g.drain("fact_copy"), []int64{})
	s.equal("no longer behind it", g.drain("till_hours"), []int64{2})
	g.expectSales(2)
	s.expect("SELECT txn FROM {fact_copy}", "1", "2")
	s.expect("SELECT priority FROM ctrl_deliverer WHERE name = 'fact_copy'", "3")
}

func rejectBrake(s *site) {
	const limit = 6
	gateways := []*gateway{s.start(salesFeed), s.start(salesFeed)}
	g, next, buckets := gateways[0], 1, 0
	load := func(good, bad int, want action.HoldKind) {
		s.Helper()
		messages := sales(next, next+good+bad-1)
		for i := range bad {
			messages[i].rows, messages[i].reject = nil, bucketer.Reject{Payload: []byte("x"), Envelope: []byte("{}"), Origin: "here", Reason: "bad"}
		}
		next, buckets = next+len(messages), buckets+1
		by := gateways[buckets%len(gateways)]
		l := by.reserve(messages...)
		l.RejectBrake = limit
		by.commit(l)
		g.expectHold(want, 0)
	}
	load(30, 0, "") // a good past is no credit
	load(0, 5, "")
	load(9, 1, "") // and a bad one is forgotten
	load(1, 4, "")
	load(3, 3, "")
	load(1, 0, "")
	load(0, 3, "")
	load(0, 1, action.HoldRejects)
	load(0, 1, action.HoldRejects)
	s.expect("SELECT verb, reason FROM ctrl_action", "brake|up to bucket 8, rejects outnumbered the other messages by 6")

	g.resume("")
	load(0, 5, "")
	load(0, 1, action.HoldRejects)
	g.verify()
}

func stagingCap(s *site) {
	g := s.start(salesFeed)
	limit := g.load(sales(1, 2)...).Summary.Bytes + 1
	s.must(heartbeat.Report(s.ctx, g.store, "sales", heartbeat.Gateway{Name: "a", Roles: "loader", StagingCap: limit}))
	g.expectHold("", limit)
	g.load(sales(3, 4)...)
	g.expectHold(action.HoldStaging, limit)
	g.deliver()
	g.expectHold(action.HoldStaging, limit)
	g.clean()
	g.expectHold("", limit)
}

func sampledBucket(s *site) {
	g := s.start(salesFeed)
	g.load(sales(1, 1)...)
	load := g.fill(sales(2, 2)...)
	load.Bucket.Sample = 0.25
	load.Bucket.AddShed(receipt(3), 0)
	load.Bucket.AddShed(receipt(4), 0)
	load.Bucket.AddFiltered(receipt(5), 0)
	s.must(g.ledger.Reserve(s.ctx, load))
	g.commit(load)
	s.equal("a shed message is known when it comes again", g.ledger.Contains(s.ctx, receipt(3)), true)
	g.expectSales(2)
	s.expect("SELECT bucket_id, filtered_count, shed_count, sample_rate FROM "+takenBuckets, "1|0|0|1", "2|1|2|0.25")

	status, now := g.status(), g.store.Now()
	s.mentions(status.Holds(now)[0].String(), "only 25% are kept", "2 have been shed")
	s.equal("holds an hour later", len(status.Holds(now.Add(time.Hour))), 0)
}
