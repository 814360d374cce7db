package monitoring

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
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/status/alerting"
	"github.com/bucketgate/bucketgate/sink/status/loss"
	"github.com/bucketgate/bucketgate/sink/task"
)

// StatusTests are the cases for status.
var StatusTests = rig.Tests{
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

// expectFreshness checks the event times of the newest delivered and the oldest waiting record. "" means none.
func expectFreshness(g *rig.Gateway, delivered, waiting string) bucketlog.Freshness {
	g.Helper()
	fresh, err := bucketlog.ReadFreshness(g.Ctx, g.Store, g.Feed.Name)
	g.Must(err)
	got := []string{"", ""}
	for i, t := range []time.Time{fresh.DeliveredTo, fresh.WaitingFrom} {
		if !t.IsZero() {
			got[i] = t.Format(time.DateTime)
		}
	}
	g.Equal("the delivered and the waiting record", got, []string{delivered, waiting})
	return fresh
}

func sendReject(g *rig.Gateway) {
	g.Helper()
	seq := int(g.Status().Ledger.Messages) + 1
	g.Load(rig.Message{Receipt: rig.Receipt(seq), Reject: bucketer.Reject{Origin: "here", Reason: "bad", Payload: []byte("{")}})
}

func lateRecord(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	expectFreshness(g, "", "")
	g.Send(saleAt(1, june))
	g.Finish()
	g.Send(saleAt(2, "2020-01-01 00:00:00"))
	g.Deliver()
	before := expectFreshness(g, june, "")
	sendReject(g)
	g.Finish()
	s.Equal("the last delivery", expectFreshness(g, june, "").DeliveredAt, before.DeliveredAt)
}

func olderBucketWaits(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	g.Send(saleAt(1, june))
	g.Deliver()
	g.Send(saleAt(2, january))
	g.Drain("fact_sales")
	before := expectFreshness(g, june, january)
	g.Deliver()
	s.Equal("the last delivery is later", expectFreshness(g, june, "").DeliveredAt.After(before.DeliveredAt), true)
}

func retractedFreshness(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	g.Send(saleAt(1, january))
	newest := g.Send(saleAt(2, june)).ID
	g.Finish()
	_, err := replay.Retract(s.Ctx, g.Feed, newest, g.OutputOf)
	s.Must(err)
	expectFreshness(g, january, "")
}

func prunedFreshness(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	g.Send(saleAt(1, june))
	g.Finish()
	before := expectFreshness(g, june, "")
	g.ForgetLog()
	s.Equal("the freshness", expectFreshness(g, june, ""), before)
	g.Send(saleAt(2, january))
	g.Finish()
	expectFreshness(g, june, "")
	g.ForgetLog()
	expectFreshness(g, june, "")
}

func futureRecord(s *rig.Site) {
	const future = "2199-01-01 00:00:00"
	g := s.Start(rig.SalesFeed)
	g.Send(saleAt(1, future))
	g.Deliver()
	expectFreshness(g, future, "") // used only because there is no other record
	g.Send(saleAt(2, june))
	g.Send(saleAt(3, future))
	g.Finish()
	expectFreshness(g, june, "")
	g.ForgetLog()
	expectFreshness(g, june, "")
}

func removedSubjects(s *rig.Site) {
	const tasks = "jobs: {broken: {every: 1h, sql: delete from missing}}\n"
	g := s.Start(rig.SalesColumns + "deliver: {fact_old: {kind: fact, columns: [txn], partition: day, backup: {every: 1h}}}\n" + tasks)
	subjects := map[string]string{alert.BackupFailing: "fact_old", alert.UpkeepFailing: ""}
	for raised, subject := range subjects {
		for _, firing := range []bool{true, false, true} { // one that flaps is slow to resolve by itself
			s.Must(alert.Set(s.Ctx, g.Store, "sales", alert.Condition{Alert: raised, Subject: subject, Firing: firing}))
		}
	}
	rig.RunIfDue(g, "broken")
	watchAlerts(g)
	expectAlerts(g, "firing backup_failing fact_old", "firing job_failing broken", "firing upkeep_failing ")
	rig.Notifications(g)

	g = s.Start(rig.SalesColumns + "deliver: {fact_new: {kind: fact, columns: [txn]}}\njobs: {renamed: {every: 1h, sql: delete from missing}}\n")
	watchAlerts(g)
	watchAlerts(g)
	rig.ExpectNews(g, "resolved backup_failing fact_old", "resolved job_failing broken", "resolved upkeep_failing ")
	expectAlerts(g)
	jobs, err := task.Jobs(s.Ctx, g.Store, "sales")
	s.Must(err)
	s.Equal("jobs", jobs, []task.Status{})
}

func noRejectsLeft(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	sendReject(g)
	watchAlerts(g)
	rejects, err := reject.After(s.Ctx, g.Store, "sales", reject.Reject{}, 1<<62)
	s.Must(err)
	g.Load(rig.Message{Receipt: rejects[0].Receipt(), Rows: []string{saleAt(1, june)}})
	watchAlerts(g)
	rig.ExpectNews(g, "firing rejects ", "resolved rejects ")
}

func abandonedFeed(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	rig.Raise(g, string(action.HoldStaging), alert.ChangesMissed)
	rig.Notifications(g)
	s.Must(heartbeat.Report(s.Ctx, g.Store, "sales", heartbeat.Gateway{Name: "other"}))
	s.Must(alerting.RetireIfIdle(s.Ctx, g.Feed))
	rig.ExpectNews(g)
	s.Must(heartbeat.Leave(s.Ctx, g.Store, "other"))
	s.Must(alerting.RetireIfIdle(s.Ctx, g.Feed))
	rig.ExpectNews(g, "resolved staging_brake ")
	expectAlerts(g, "firing changes_missed ")
}

func acceptLoss(g *rig.Gateway) []string {
	g.Helper()
	accepted, err := loss.Accept(g.Ctx, g.Store, g.Feed.Name, rig.Operator)
	g.Must(err)
	return accepted
}

func acceptedLoss(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	s.Equal("accepted before any loss", acceptLoss(g), []string{})
	rig.CommitMark(g, 0)
	g.Load(rig.Sales(1, 2)...)
	rig.CommitMark(g, 5)
	watchAlerts(g)
	s.Equal("lost messages", g.Status().LostMessages(), int64(3))
	s.Mentions(acceptLoss(g)[0], "3-5")
	watchAlerts(g)
	g.Verify()
	rig.ExpectNews(g, "firing messages_lost ", "resolved messages_lost ")
	s.Mentions(g.Status().Flow.Actions[0].String(), "accepted a loss", "3-5", rig.Operator.By, rig.Operator.Reason)

	rig.CommitMark(g, 6)
	s.Equal("messages lost since", g.Status().LostMessages(), int64(1))
}

func acceptedMiss(s *rig.Site) {
	g := s.Start(rig.SalesFeed)
	rig.Raise(g, alert.ChangesMissed)
	ageAlerts(g, time.Hour)
	watchAlerts(g)
	s.Equal("changes were missed", g.Status().MissedAt.IsZero(), false)
	s.Mentions(acceptLoss(g)[0], "changes")
	s.Equal("changes were missed", g.Status().MissedAt.IsZero(), true)
	rig.ExpectNews(g, "firing changes_missed ", "resolved changes_missed ")
}
