// Package watch fires and resolves the built-in alerts on what a feed's status shows.
package watch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/alert"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/control/action"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/status"
	"github.com/bucketgate/bucketgate/sink/task"
)

const (
	// rejectsCalm is how long a feed must go without a reject before the next one is news again.
	rejectsCalm = 5 * time.Minute
	// stagingCalm makes one event of a deliverer that is too slow, and so keeps staging about its cap.
	stagingCalm = time.Minute
)

// Feed returns the feed's status, and fires and resolves the alerts on what that shows: losses, rejects, brakes, shedding,
// and failing deliveries, jobs and metrics. stagingCap is the caller's own, which it may not have reported yet.
func Feed(ctx context.Context, f *control.Feed, stagingCap int64) (status.Summary, error) {
	s := f.Store
	// Read before their causes, or an alert that another gateway has just fired would seem to have none.
	alerts, tasks, err := retireRemoved(ctx, f)
	if err != nil {
		return status.Summary{}, err
	}
	status, err := status.Read(ctx, s, f.Name)
	if err != nil {
		return status, err
	}
	if status.Version != f.Version {
		return status, sqldb.ErrFeedChanged
	}
	status.Flow.StagingCap = max(status.Flow.StagingCap, stagingCap)
	return status, alert.SetAll(ctx, f, alerts, append(conditions(status, s.Now()), taskConditions(tasks)...))
}

// conditions leaves out an operator's pause, which is no news.
func conditions(s status.Summary, now time.Time) []alert.Condition {
	rejects := alert.Condition{
		Alert: alert.Rejects, Events: s.Ledger.Rejected,
		Message: fmt.Sprintf("messages are being rejected (%d in all); `bucketgate rejects list %s` shows why", s.Ledger.Rejected, s.Feed),
	}
	if s.Ledger.Rejected > 0 { // once all are replayed, it resolves at once
		rejects.Calm = rejectsCalm
	}
	conditions := []alert.Condition{rejects, {Alert: alert.MessagesLost, Firing: len(s.Gaps) > 0, Message: strings.Join(s.DescribeGaps(), "; ")}}
	holds := s.Holds(now)
	for _, c := range []alert.Condition{{Alert: string(action.HoldRejects)}, {Alert: string(action.HoldStaging), Calm: stagingCalm}, {Alert: string(action.HoldShedding)}} {
		if i := slices.IndexFunc(holds, func(h status.Hold) bool { return string(h.Kind) == c.Alert }); i >= 0 {
			c.Firing, c.Message = true, holds[i].String()
		}
		conditions = append(conditions, c)
	}
	for _, d := range s.Deliverers {
		conditions = append(conditions, alert.Condition{
			Alert: alert.DeliveryFailing, Subject: d.Name, Firing: d.Failed > 0,
			Message: fmt.Sprintf("deliverer %s fails on bucket %d: %s", d.Name, d.FailedBucket, d.LastError),
		})
	}
	return conditions
}

func taskConditions(tasks []task.Status) (conditions []alert.Condition) {
	for _, t := range tasks {
		c := alert.Condition{Alert: alert.JobFailing, Subject: t.Name, Firing: t.LastError != "", Events: t.Failures}
		if t.Kind == schema.Metric {
			c.Alert = alert.MetricFailing
		}
		if c.Message = fmt.Sprintf("%s %s fails: %s", t.Kind, t.Name, t.LastError); !c.Firing {
			c.Message = fmt.Sprintf("%s %s has failed; ctrl_run says why", t.Kind, t.Name)
		}
		conditions = append(conditions, c)
	}
	return conditions
}
