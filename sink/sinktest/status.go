package sinktest

import (
	"fmt"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/sink/alert"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/control/bucketlog"
	"github.com/bucketgate/bucketgate/sink/control/heartbeat"
	"github.com/bucketgate/bucketgate/sink/load/reject"
	"github.com/bucketgate/bucketgate/sink/replay"
	"github.com/bucketgate/bucketgate/sink/status"
	"github.com/bucketgate/bucketgate/sink/status/watch"
	"github.com/bucketgate/bucketgate/sink/task"
)

var statusTests = tests{
	"a late record or a reject leaves the freshness":  lateRecord,
	"freshness tells of an older bucket that waits":   olderBucketWaits,
	"freshness follows a retraction":                  retractedFreshness,
	"freshness outlasts the log":                      prunedFreshness,
	"a record of the far future is not the freshness": futureRecord,
	"the alerts of what was removed resolve":          removedSubjects,
	"the alert on rejects ends with the last reject":  noRejectsLeft,
	"the alerts of a feed that nobody runs resolve":   abandonedFeed,
	"a loss stays until it is accepted":               acceptedLoss,
	"missed changes stay until they are accepted":     acceptedMiss,
}

const (
	january = "2025-01-15 00:00:00"
	june    = "2025-06-15 00:00:00"
)

func saleAt(txn int, at string) string { return fmt.Sprintf("%d|A|%s|1|1.25", txn, at) }

// expectFreshness takes the newest delivered record and the oldest that waits, or "" for none.
func (g *gateway) expectFreshness(delivered, waiting string) bucketlog.Freshness {
	g.Helper()
	fresh, err := bucketlog.ReadFreshness(g.ctx, g.store, g.feed.Name)
	g.must(err)
	got := []string{"", ""}
	for i, t := range []time.Time{fresh.DeliveredTo, fresh.WaitingFrom} {
		if !t.IsZero() {
			got[i] = t.Format(time.DateTime)
		}
	}
	g.equal("the delivered and the waiting record", got, []string{delivered, waiting})
	return fresh
}

func (g *gateway) sendReject() {
	g.Helper()
	seq := int(g.status().Ledger.Messages) + 1
	g.load(message{receipt: receipt(seq), reject: bucketer.Reject{Origin: "here", Reason: "bad", Payload: []byte("{")}})
}

func lateRecord(s *site) {
	g := s.start(salesFeed)
	g.expectFreshness("", "")
	g.send(saleAt(1, june))
	g.finish()
	g.send(saleAt(2, "2020-01-01 00:00:00"))
	g.deliver()
	before := g.expectFreshness(june, "")
	g.sendReject()
	g.finish()
	s.equal("the last delivery", g.expectFreshness(june, "").DeliveredAt, before.DeliveredAt)
}

func olderBucketWaits(s *site) {
	g := s.start(salesFeed)
	g.send(saleAt(1, june))
	g.deliver()
	g.send(saleAt(2, january))
	g.drain("fact_sales")
	before := g.expectFreshness(june, january)
	g.deliver()
	s.equal("the last delivery is later", g.expectFreshness(june, "").DeliveredAt.After(before.DeliveredAt), true)
}

func retractedFreshness(s *site) {
	g := s.start(salesFeed)
	g.send(saleAt(1, january))
	newest := g.send(saleAt(2, june)).ID
	g.finish()
	_, err := replay.Retract(s.ctx, g.feed, newest, g.outletOf)
	s.must(err)
	g.expectFreshness(january, "")
}

func prunedFreshness(s *site) {
	g := s.start(salesFeed)
	g.send(saleAt(1, june))
	g.finish()
	before := g.expectFreshness(june, "")
	g.forgetLog()
	s.equal("the freshness", g.expectFreshness(june, ""), before)
	g.send(saleAt(2, january))
	g.finish()
	g.expectFreshness(june, "")
	g.forgetLog()
	g.expectFreshness(june, "")
}

func futureRecord(s *site) {
	const future = "2199-01-01 00:00:00"
	g := s.start(salesFeed)
	g.send(saleAt(1, future))
	g.deliver()
	g.expectFreshness(future, "") // there is no other
	g.send(saleAt(2, june))
	g.send(saleAt(3, future))
	g.finish()
	g.expectFreshness(june, "")
	g.forgetLog()
	g.expectFreshness(june, "")
}

func removedSubjects(s *site) {
	const tasks = "jobs: {broken: {every: 1h, sql: delete from missing}}\n"
	g := s.start(salesColumns + "deliver: {fact_old: {kind: fact, columns: [txn], partition: day, backup: {every: 1h}}}\n" + tasks)
	subjects := map[string]string{alert.BackupFailing: "fact_old", alert.UpkeepFailing: ""}
	for raised, subject := range subjects {
		for _, firing := range []bool{true, false, true} { // one that flaps is slow to resolve by itself
			s.must(alert.Set(s.ctx, g.store, "sales", alert.Condition{Alert: raised, Subject: subject, Firing: firing}))
		}
	}
	g.look("broken")
	g.watch()
	g.expectAlerts("firing backup_failing fact_old", "firing job_failing broken", "firing upkeep_failing ")
	g.notifications()

	g = s.start(salesColumns + "deliver: {fact_new: {kind: fact, columns: [txn]}}\njobs: {renamed: {every: 1h, sql: delete from missing}}\n")
	g.watch()
	g.watch()
	g.expectNews("resolved backup_failing fact_old", "resolved job_failing broken", "resolved upkeep_failing ")
	g.expectAlerts()
	jobs, err := task.Jobs(s.ctx, g.store, "sales")
	s.must(err)
	s.equal("jobs", jobs, []task.Status{})
}

func noRejectsLeft(s *site) {
	g := s.start(salesFeed)
	g.sendReject()
	g.watch()
	rejects, err := reject.After(s.ctx, g.store, "sales", reject.Reject{}, 1<<62)
	s.must(err)
	g.load(message{receipt: rejects[0].Receipt(), rows: []string{saleAt(1, june)}})
	g.watch()
	g.expectNews("firing rejects ", "resolved rejects ")
}

func abandonedFeed(s *site) {
	g := s.start(salesFeed)
	g.raise(string(action.HoldStaging), alert.ChangesMissed)
	g.notifications()
	s.must(heartbeat.Report(s.ctx, g.store, "sales", heartbeat.Gateway{Name: "other"}))
	s.must(watch.RetireIfIdle(s.ctx, g.feed))
	g.expectNews()
	s.must(heartbeat.Leave(s.ctx, g.store, "other"))
	s.must(watch.RetireIfIdle(s.ctx, g.feed))
	g.expectNews("resolved staging_brake ")
	g.expectAlerts("firing changes_missed ")
}

func (g *gateway) acceptLoss() []string {
	g.Helper()
	accepted, err := status.AcceptLoss(g.ctx, g.store, g.feed.Name, operator)
	g.must(err)
	return accepted
}

func acceptedLoss(s *site) {
	g := s.start(salesFeed)
	s.equal("accepted before any loss", g.acceptLoss(), []string{})
	g.mark(0)
	g.load(sales(1, 2)...)
	g.mark(5)
	g.watch()
	s.equal("lost messages", g.status().LostMessages(), int64(3))
	s.mentions(g.acceptLoss()[0], "3-5")
	g.watch()
	g.verify()
	g.expectNews("firing messages_lost ", "resolved messages_lost ")
	s.mentions(g.status().Flow.Actions[0].String(), "accepted a loss", "3-5", operator.By, operator.Reason)

	g.mark(6)
	s.equal("messages lost since", g.status().LostMessages(), int64(1))
}

func acceptedMiss(s *site) {
	g := s.start(salesFeed)
	g.raise(alert.ChangesMissed)
	g.ageAlerts(time.Hour)
	g.watch()
	s.equal("changes were missed", g.status().MissedAt.IsZero(), false)
	s.mentions(g.acceptLoss()[0], "changes")
	s.equal("changes were missed", g.status().MissedAt.IsZero(), true)
	g.expectNews("firing changes_missed ", "resolved changes_missed ")
}
