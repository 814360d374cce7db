package sink

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/bucketgate/bucketgate/schema"
)

// judge holds each of a metric's alerts against each figure. An expression that fails leaves its alert as it was.
func (t *Task) judge(ctx context.Context, tx *transaction, figures reading, result *outcome) error {
	stored, err := readAlerts(ctx, tx.sqlRunner, "feed = ? AND metric = ?", t.feed.Name, t.Name)
	if err != nil {
		return err
	}
	for i := range t.Alerts {
		rule := &t.Alerts[i]
		alerts := map[string]Alert{}
		for label := range figures {
			alerts[label] = Alert{Name: rule.Name, Metric: t.Name, Subject: label}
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
func (t *Task) advance(ctx context.Context, tx *transaction, rule *schema.Alert, a Alert, figure schema.Figure, isTrue bool, result *outcome) (err error) {
	feed, was, now := t.feed.Name, a.State, result.started
	if !isTrue && was == "" {
		return nil
	}
	if was == "" {
		a.State, a.Since = AlertPending, now
	}
	a.lastTrueAt, a.Message = now, describeFigure(t.Name, rule, figure, isTrue)
	job := rule.Run
	switch ripe := a.Since.Add(rule.For); {
	case !isTrue:
		a.State, a.Since, job = AlertResolved, now, rule.RunOnResolve
	case a.State == AlertPending && ripe.After(now):
		// Nothing else may bring a metric that follows something round again.
		result.again = slices.MinFunc([]time.Time{cmp.Or(result.again, ripe), ripe}, time.Time.Compare)
	case a.State == AlertPending:
		a.State, a.Since = AlertFiring, now
	}
	if isTrue {
		err = a.save(ctx, tx, feed)
	} else {
		err = a.remove(ctx, tx, feed)
	}
	if err != nil || (was == AlertFiring) == (a.State == AlertFiring) {
		return err
	}
	n := a.notification(feed)
	n.Figure, n.When, n.Description = figure, rule.When.String(), rule.Description
	return tx.notify(ctx, n, job)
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
	return fmt.Sprintf("%s %s, so %s %s", metric, value, oneLine(rule.When.String()), verdict)
}
