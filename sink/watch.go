package sink

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/schema"
)

// Built-in alerts. Those on holds have their kinds as names.
const (
	RejectsAlert = "rejects"
	BackupAlert  = "backup_failing"
	UpkeepAlert  = "upkeep_failing"
	// MissedAlert fires once a captured table has missed changes, until the loss is accepted.
	MissedAlert   = "changes_missed"
	lostAlert     = "messages_lost"
	deliveryAlert = "delivery_failing"
	jobAlert      = "job_failing"
	metricAlert   = "metric_failing"
)

const (
	// rejectsCalm is how long a feed must go without a reject before the next one is news again.
	rejectsCalm = 5 * time.Minute
	// stagingCalm makes one event of a deliverer that is too slow, and so keeps staging about its cap.
	stagingCalm = time.Minute
)

// Watch returns the feed's status, and fires and resolves the alerts on what that shows: losses, rejects, brakes, shedding,
// and failing deliveries, jobs and metrics. stagingCap is the caller's own, which it may not have reported yet.
func (f *Feed) Watch(ctx context.Context, stagingCap int64) (FeedStatus, error) {
	s := f.store
	// Read before their causes, or an alert that another gateway has just fired would seem to have none.
	alerts, tasks, err := f.retireRemoved(ctx)
	if err != nil {
		return FeedStatus{}, err
	}
	status, err := s.Status(ctx, f.Name)
	if err != nil {
		return status, err
	}
	if status.Version != f.Version {
		return status, ErrFeedChanged
	}
	status.Flow.StagingCap = max(status.Flow.StagingCap, stagingCap)
	return status, f.setAlerts(ctx, alerts, append(status.conditions(s.Now()), taskConditions(tasks)...))
}

// setAlerts costs no statement for an alert that stays as it was read.
func (f *Feed) setAlerts(ctx context.Context, alerts []Alert, conditions []Condition) error {
	known := map[[2]string]Alert{}
	for _, a := range alerts {
		if a.Metric == "" {
			known[[2]string{a.Name, a.Subject}] = a
		}
	}
	for _, c := range conditions {
		if was := known[[2]string{c.Alert, c.Subject}]; c.step(was, f.store.Now()) != was {
			if err := f.store.SetAlert(ctx, f.Name, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// conditions leaves out an operator's pause, which is no news.
func (s FeedStatus) conditions(now time.Time) []Condition {
	rejects := Condition{
		Alert: RejectsAlert, events: s.Ledger.Rejected,
		Message: fmt.Sprintf("messages are being rejected (%d in all); `bucketgate rejects list %s` shows why", s.Ledger.Rejected, s.Feed),
	}
	if s.Ledger.Rejected > 0 { // once all are replayed, it resolves at once
		rejects.Calm = rejectsCalm
	}
	conditions := []Condition{rejects, {Alert: lostAlert, Firing: len(s.Gaps) > 0, Message: strings.Join(s.DescribeGaps(), "; ")}}
	holds := s.Holds(now)
	for _, c := range []Condition{{Alert: string(HoldRejects)}, {Alert: string(HoldStaging), Calm: stagingCalm}, {Alert: string(HoldShedding)}} {
		if i := slices.IndexFunc(holds, func(h Hold) bool { return string(h.Kind) == c.Alert }); i >= 0 {
			c.Firing, c.Message = true, holds[i].String()
		}
		conditions = append(conditions, c)
	}
	for _, d := range s.Deliverers {
		conditions = append(conditions, Condition{
			Alert: deliveryAlert, Subject: d.Name, Firing: d.Failed > 0,
			Message: fmt.Sprintf("deliverer %s fails on bucket %d: %s", d.Name, d.FailedBucket, d.LastError),
		})
	}
	return conditions
}

func taskConditions(tasks []TaskStatus) (conditions []Condition) {
	for _, t := range tasks {
		c := Condition{Alert: jobAlert, Subject: t.Name, Firing: t.LastError != "", events: t.Failures}
		if t.kind == schema.Metric {
			c.Alert = metricAlert
		}
		if c.Message = fmt.Sprintf("%s %s fails: %s", t.kind, t.Name, t.LastError); !c.Firing {
			c.Message = fmt.Sprintf("%s %s has failed; ctrl_run says why", t.kind, t.Name)
		}
		conditions = append(conditions, c)
	}
	return conditions
}
