package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
)

// The built-in alerts that the control tables show by themselves.
const (
	rejectsAlert  = "rejects"
	deliveryAlert = "delivery_failing"
	jobAlert      = "job_failing"
	metricAlert   = "metric_failing"
)

// rejectsCalm is how long a feed must go without a reject before the next one is news again.
const rejectsCalm = 5 * time.Minute

// Watch fires and resolves the alerts on rejects and on failing deliveries, jobs and metrics.
func (f *Feed) Watch(ctx context.Context) error {
	conditions, err := f.conditions(ctx)
	if err != nil {
		return fmt.Errorf("look for alerts: %w", err)
	}
	alerts, err := readAlerts(ctx, f.store.read, "feed = ? AND metric = ''", f.Name)
	if err != nil {
		return fmt.Errorf("look for alerts: %w", err)
	}
	known := map[[2]string]Alert{}
	for _, a := range alerts {
		known[[2]string{a.Name, a.Subject}] = a
		removed := !slices.ContainsFunc(conditions, func(c Condition) bool { return c.Alert == a.Name && c.Subject == a.Subject })
		if removed && slices.Contains([]string{deliveryAlert, jobAlert, metricAlert}, a.Name) {
			conditions = append(conditions, Condition{Alert: a.Name, Subject: a.Subject, events: a.events})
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

func (f *Feed) conditions(ctx context.Context) ([]Condition, error) {
	s := f.store
	rejects := Condition{Alert: rejectsAlert, Calm: rejectsCalm}
	if err := s.read.one(ctx, "SELECT reject_count FROM ctrl_feed WHERE feed = ?", args{f.Name}, &rejects.events); err != nil {
		return nil, err
	}
	rejects.Message = fmt.Sprintf("messages are being rejected (%d in all); `bucketgate rejects list %s` shows why", rejects.events, f.Name)
	conditions := []Condition{rejects}

	deliverers, err := s.delivererStatus(ctx, f.Name)
	for _, d := range deliverers {
		conditions = append(conditions, Condition{
			Alert: deliveryAlert, Subject: d.Name, Holds: d.Failed > 0,
			Message: fmt.Sprintf("deliverer %s fails on bucket %d: %s", d.Name, d.FailedBucket, d.LastError),
		})
	}
	if err != nil || len(f.Feed.Tasks) == 0 {
		return conditions, err
	}
	tasks, err := s.taskStatus(ctx, "feed = ? AND kind <> ?", f.Name, choreKind)
	for _, t := range tasks {
		c := Condition{Alert: jobAlert, Subject: t.Name, Holds: t.LastError != "", events: t.Failures}
		if t.kind == schema.Metric {
			c.Alert = metricAlert
		}
		if c.Message = fmt.Sprintf("%s %s fails: %s", t.kind, t.Name, t.LastError); !c.Holds {
			c.Message = fmt.Sprintf("%s %s has failed; ctrl_run says why", t.kind, t.Name)
		}
		conditions = append(conditions, c)
	}
	return conditions, err
}

// RetireRemoved sets aside the jobs and metrics that this version of the feed no longer has, and resolves its removed alerts.
func (f *Feed) RetireRemoved(ctx context.Context) error {
	s := f.store
	tasks, err := s.taskStatus(ctx, "feed = ? AND kind <> ?", f.Name, choreKind)
	tasks = slices.DeleteFunc(tasks, func(t TaskStatus) bool { return f.Task(t.kind, t.Name) != nil })
	var alerts []Alert
	if err == nil {
		alerts, err = f.removedAlerts(ctx, s.read)
	}
	if err != nil || len(tasks)+len(alerts) == 0 {
		return err
	}
	return s.transact(ctx, patient, func(tx *transaction) error {
		if err := f.checkVersion(ctx, tx.sqlRunner); err != nil {
			return err
		}
		for _, t := range tasks {
			err := tx.exec(ctx, "UPDATE ctrl_task SET schedule = ?, due_at = NULL WHERE "+isTask, removedSchedule, f.Name, string(t.kind), t.Name)
			if err != nil {
				return err
			}
		}
		return f.resolveRemoved(ctx, tx)
	})
}

func (f *Feed) removedAlerts(ctx context.Context, r sqlRunner) ([]Alert, error) {
	alerts, err := readAlerts(ctx, r, "feed = ? AND metric <> ''", f.Name)
	return slices.DeleteFunc(alerts, func(a Alert) bool {
		metric := f.Task(schema.Metric, a.Metric)
		return metric != nil && slices.ContainsFunc(metric.Alerts, func(rule schema.Alert) bool { return rule.Name == a.Name })
	}), err
}

func (f *Feed) resolveRemoved(ctx context.Context, tx *transaction) error {
	if err := tx.lock(ctx, notificationCounter); err != nil {
		return err
	}
	alerts, err := f.removedAlerts(ctx, tx.sqlRunner)
	for _, a := range alerts {
		if err == nil {
			err = a.remove(ctx, tx, f.Name)
		}
		if err == nil && a.State == AlertFiring {
			a.State, a.Since, a.Message = AlertResolved, f.store.Now(), "the feed no longer has this alert"
			err = tx.notify(ctx, a.notification(f.Name), "")
		}
	}
	return err
}
