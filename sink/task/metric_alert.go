package task

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/alert"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/usersql"
)

// judge holds each of a metric's alerts against each figure. An expression that fails leaves its alert as it was.
func (t *Task) judge(ctx context.Context, tx *sqldb.Tx, figures usersql.Reading, result *outcome) error {
	stored, err := alert.Read(ctx, tx.Runner, "feed = ? AND metric = ?", t.feed.Name, t.Name)
	if err != nil {
		return err
	}
	for i := range t.Alerts {
		rule := &t.Alerts[i]
		alerts := map[string]alert.Alert{}
		for label := range figures {
			alerts[label] = alert.Alert{Name: rule.Name, Metric: t.Name, Subject: label}
		}
		for _, a := range stored {
			if a.Name == rule.Name {
				alerts[a.Subject] = a
			}
		}
		for _, label := range slices.Sorted(maps.Keys(alerts)) {
			figure, isTrue := figures[label] // an alert resolves when its label is gone
			if isTrue {
				if isTrue, err = rule.IsMet(figure); err != nil {
					result.failure = cmp.Or(result.failure, err)
					continue
				}
			}
			figure.Label = label
			if err := t.advance(ctx, tx, rule, alerts[label], figure, isTrue, result); err != nil {
				return err
			}
		}
	}
	return nil
}

// advance moves one alert on. It has a row only while it is pending or firing.
func (t *Task) advance(ctx context.Context, tx *sqldb.Tx, rule *schema.Alert, a alert.Alert, figure schema.Figure, isTrue bool, result *outcome) (err error) {
	feed, was, now := t.feed.Name, a.State, result.started
	if !isTrue && was == "" {
		return nil
	}
	if was == "" {
		a.State, a.Since = alert.Pending, now
	}
	a.LastTrueAt, a.Message = now, describeFigure(t.Name, rule, figure, isTrue)
	job := rule.Run
	switch ripe := a.Since.Add(rule.For); {
	case !isTrue:
		a.State, a.Since, job = alert.Resolved, now, rule.RunOnResolve
	case a.State == alert.Pending && ripe.After(now):
		// Nothing else may bring a metric that follows something round again.
		result.again = slices.MinFunc([]time.Time{cmp.Or(result.again, ripe), ripe}, time.Time.Compare)
	case a.State == alert.Pending:
		a.State, a.Since = alert.Firing, now
	}
	if isTrue {
		err = a.Save(ctx, tx, feed)
	} else {
		err = a.Remove(ctx, tx, feed)
	}
	if err != nil || (was == alert.Firing) == (a.State == alert.Firing) {
		return err
	}
	n := a.Notification(feed)
	n.Figure, n.When, n.Description = figure, rule.When.String(), rule.Description
	return alert.Notify(ctx, tx, n, job)
}

func describeFigure(metric string, rule *schema.Alert, figure schema.Figure, isTrue bool) string {
	if figure.Label != "" {
		metric += fmt.Sprintf(" of %q", figure.Label)
	}
	value, verdict := "has no value", "holds"
	if figure.Value != nil {
		value = "is " + strconv.FormatFloat(*figure.Value, 'g', 15, 64)
	}
	if !isTrue {
		verdict = "no longer holds"
	}
	when := strings.Join(strings.Fields(rule.When.String()), " ")
	return fmt.Sprintf("%s %s, so %s %s", metric, value, when, verdict)
}
