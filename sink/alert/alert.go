// Package alert keeps the state of alerts, and the notifications that wait to be sent. Its callers say what is wrong,
// and do the sending.
package alert

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

var alertTable = dialect.Table{Name: "ctrl_alert", PrimaryKey: []string{"feed", "metric", "name", "subject"}, Columns: slices.Concat(
	layout.Required(layout.Name, "feed, metric, name"), layout.Required(layout.Scope, "subject"), layout.Required(layout.Word, "state"),
	layout.Required(layout.Timestamp, "since, last_true_at"), layout.Required(layout.Number, "event_count, flapping"), layout.Required(layout.Note, "message"),
)}

const (
	// flapWindow damps a built-in alert: one that fires this soon after it resolved stays until it has been calm as long.
	flapWindow = 5 * time.Minute
	// refreshInterval is the longest that a firing built-in alert keeps an old message.
	refreshInterval = 10 * time.Second
)

// State is where an alert stands.
type State string

// The states of an alert.
const (
	Pending  State = "pending" // its expression holds, but not yet for long enough
	Firing   State = "firing"
	Resolved State = "resolved"
)

// Alert is the state of one alert, for one subject.
type Alert struct {
	Name   string `json:"name"`
	Metric string `json:"metric,omitempty"` // empty for a built-in alert
	// Subject is the metric's label, or what a built-in alert is about: a deliverer, say.
	Subject string    `json:"subject,omitempty"`
	State   State     `json:"state"`
	Since   time.Time `json:"since"`
	Message string    `json:"message"`

	LastTrueAt time.Time // when a built-in alert's condition was last seen to hold
	events     int64
	flapping   int64 // 1 or 0
}

// Open returns a feed's pending and firing alerts.
func Open(ctx context.Context, s *sqldb.Store, feed string) ([]Alert, error) {
	return Read(ctx, s.Read, "feed = ? AND state <> 'resolved'", feed)
}

func Read(ctx context.Context, r sqldb.Runner, where string, values ...any) ([]Alert, error) {
	return sqldb.Collect(ctx, r, "SELECT name, metric, subject, state, since, message, last_true_at, event_count, flapping FROM ctrl_alert WHERE "+where+
		" ORDER BY metric, name, subject", values, func(a *Alert) []any {
		return []any{&a.Name, &a.Metric, &a.Subject, &a.State, &a.Since, &a.Message, &a.LastTrueAt, &a.events, &a.flapping}
	})
}

const isAlert = "feed = ? AND metric = ? AND name = ? AND subject = ?"

func (a Alert) Remove(ctx context.Context, tx *sqldb.Tx, feed string) error {
	return tx.Exec(ctx, "DELETE FROM ctrl_alert WHERE "+isAlert, feed, a.Metric, a.Name, a.Subject)
}

func (a Alert) Save(ctx context.Context, tx *sqldb.Tx, feed string) error {
	values := sqldb.Args{string(a.State), a.Since, layout.FitNote(a.Message), a.LastTrueAt, a.events, a.flapping, feed, a.Metric, a.Name, a.Subject}
	return tx.Upsert(ctx, "UPDATE ctrl_alert SET state = ?, since = ?, message = ?, last_true_at = ?, event_count = ?, flapping = ? WHERE "+isAlert,
		`INSERT INTO ctrl_alert (state, since, message, last_true_at, event_count, flapping, feed, metric, name, subject)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, values...)
}

// Condition is what a gateway sees of the cause of a built-in alert.
type Condition struct {
	Alert   string
	Subject string // tells apart alerts of one name
	Firing  bool
	Message string // for while it holds
	// Calm is how long the condition must not hold before the alert resolves.
	Calm time.Duration

	// Events counts occurrences that may be over before anybody looks. The condition holds when it has risen.
	Events int64
}

// Set fires or resolves a built-in alert, and notifies once whichever gateways call it. It is meant to be
// called on every pass of a slow loop, whether the condition holds or not, and only reads while nothing changes.
func Set(ctx context.Context, s *sqldb.Store, feed string, c Condition) error {
	read := func(r sqldb.Runner) (Alert, error) {
		alerts, err := Read(ctx, r, isAlert, feed, "", c.Alert, c.Subject)
		return append(alerts, Alert{Name: c.Alert, Subject: c.Subject})[0], err
	}
	was, err := read(s.Read)
	if err == nil && c.step(was, s.Now()) != was {
		err = s.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error {
			if err := tx.Lock(ctx, control.NotificationCounter); err != nil {
				return err
			}
			was, err := read(tx.Runner)
			now := c.step(was, s.Now())
			if err != nil || now == was {
				return err
			}
			if err := now.Save(ctx, tx, feed); err != nil || now.Since.Equal(was.Since) {
				return err
			}
			return Notify(ctx, tx, now.Notification(feed), "")
		})
	}
	if err != nil {
		return fmt.Errorf("set the alert %s: %w", c.Alert, err)
	}
	return nil
}

// step returns what becomes of an alert. A new Since is news.
func (c Condition) step(a Alert, now time.Time) Alert {
	calm, refresh := c.Calm, refreshInterval
	if a.flapping != 0 {
		calm = max(calm, flapWindow)
	}
	if calm > 0 {
		refresh = min(refresh, calm/10)
	}
	occurred, calmFor := c.Events > a.events, now.Sub(a.LastTrueAt)
	// No gateway may have been running when it would have resolved.
	lapsed := occurred && c.Calm > 0 && calmFor >= calm
	switch firing := c.Firing || occurred; {
	case firing && (a.State != Firing || lapsed):
		if a.flapping = 0; a.State == Resolved && now.Sub(a.Since) < flapWindow {
			a.flapping = 1
		}
		a.State, a.Since, a.LastTrueAt, a.Message = Firing, now, now, c.Message
	case occurred || firing && calmFor >= refresh:
		a.LastTrueAt, a.Message = now, c.Message
	case !firing && a.State == Firing && (calm == 0 || calmFor >= calm):
		a.State, a.Since = Resolved, now
	}
	a.events = c.Events
	return a
}

// Tables are the control tables that this package keeps.
var Tables = []dialect.Table{alertTable, notificationTable, channelTable}

// Resolve resolves the alerts that match at once, however they have flapped.
func Resolve(ctx context.Context, s *sqldb.Store, tx *sqldb.Tx, feed string, match func(Alert) bool, why string) error {
	if err := tx.Lock(ctx, control.NotificationCounter); err != nil {
		return err
	}
	alerts, err := Read(ctx, tx.Runner, "feed = ? AND state <> 'resolved'", feed)
	if err != nil {
		return err
	}
	for _, a := range alerts {
		if !match(a) {
			continue
		}
		fired := a.State == Firing
		a.State, a.Since = Resolved, s.Now()
		if a.Metric == "" { // its row keeps the count of its events
			a.Message += " (" + why + ")"
			err = a.Save(ctx, tx, feed)
		} else {
			a.Message = why
			err = a.Remove(ctx, tx, feed)
		}
		if err == nil && fired {
			err = Notify(ctx, tx, a.Notification(feed), "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// SetAll costs no statement for an alert that stays as it was read.
func SetAll(ctx context.Context, f *control.Feed, alerts []Alert, conditions []Condition) error {
	known := map[[2]string]Alert{}
	for _, a := range alerts {
		if a.Metric == "" {
			known[[2]string{a.Name, a.Subject}] = a
		}
	}
	for _, c := range conditions {
		if was := known[[2]string{c.Alert, c.Subject}]; c.step(was, f.Store.Now()) != was {
			if err := Set(ctx, f.Store, f.Name, c); err != nil {
				return err
			}
		}
	}
	return nil
}
