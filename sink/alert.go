package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var alertTable = dialect.Table{Name: "ctrl_alert", PrimaryKey: []string{"feed", "metric", "name", "subject"}, Columns: slices.Concat(
	required(nameType, "feed, metric, name"), required(scopeType, "subject"), required(wordType, "state"),
	required(timestampType, "since, last_true_at"), required(numberType, "event_count, flapping"), required(noteType, "message"),
)}

const (
	// flapWindow damps a built-in alert: one that fires this soon after it resolved stays until it has been calm as long.
	flapWindow = 5 * time.Minute
	// refreshInterval is the longest that a firing built-in alert keeps an old message.
	refreshInterval = 10 * time.Second
)

// AlertState is where an alert stands.
type AlertState string

// The states of an alert.
const (
	AlertPending  AlertState = "pending" // its expression holds, but not yet for long enough
	AlertFiring   AlertState = "firing"
	AlertResolved AlertState = "resolved"
)

// Alert is the state of one alert, for one subject.
type Alert struct {
	Name   string `json:"name"`
	Metric string `json:"metric,omitempty"` // empty for a built-in alert
	// Subject is the metric's label, or what a built-in alert is about: a deliverer, say.
	Subject string     `json:"subject,omitempty"`
	State   AlertState `json:"state"`
	Since   time.Time  `json:"since"`
	Message string     `json:"message"`

	lastTrueAt time.Time // when a built-in alert's condition was last seen to hold
	events     int64
	flapping   int64 // 1 or 0
}

// Alerts returns a feed's pending and firing alerts.
func (s *Store) Alerts(ctx context.Context, feed string) ([]Alert, error) {
	return readAlerts(ctx, s.read, "feed = ? AND state <> 'resolved'", feed)
}

func readAlerts(ctx context.Context, r sqlRunner, where string, values ...any) ([]Alert, error) {
	return collect(ctx, r, "SELECT name, metric, subject, state, since, message, last_true_at, event_count, flapping FROM ctrl_alert WHERE "+where+
		" ORDER BY metric, name, subject", values, func(a *Alert) []any {
		return []any{&a.Name, &a.Metric, &a.Subject, &a.State, &a.Since, &a.Message, &a.lastTrueAt, &a.events, &a.flapping}
	})
}

const isAlert = "feed = ? AND metric = ? AND name = ? AND subject = ?"

func (a Alert) remove(ctx context.Context, tx *transaction, feed string) error {
	return tx.exec(ctx, "DELETE FROM ctrl_alert WHERE "+isAlert, feed, a.Metric, a.Name, a.Subject)
}

func (a Alert) save(ctx context.Context, tx *transaction, feed string) error {
	values := args{string(a.State), a.Since, note(a.Message), a.lastTrueAt, a.events, a.flapping, feed, a.Metric, a.Name, a.Subject}
	return tx.upsert(ctx, "UPDATE ctrl_alert SET state = ?, since = ?, message = ?, last_true_at = ?, event_count = ?, flapping = ? WHERE "+isAlert,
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

	// events counts occurrences that may be over before anybody looks. The condition holds when it has risen.
	events int64
}

// SetAlert fires or resolves a built-in alert, and notifies once whichever gateways call it. It is meant to be
// called on every pass of a slow loop, whether the condition holds or not, and only reads while nothing changes.
func (s *Store) SetAlert(ctx context.Context, feed string, c Condition) error {
	read := func(r sqlRunner) (Alert, error) {
		alerts, err := readAlerts(ctx, r, isAlert, feed, "", c.Alert, c.Subject)
		return append(alerts, Alert{Name: c.Alert, Subject: c.Subject})[0], err
	}
	was, err := read(s.read)
	if err == nil && c.step(was, s.Now()) != was {
		err = s.transact(ctx, patient, func(tx *transaction) error {
			if err := tx.lock(ctx, notificationCounter); err != nil {
				return err
			}
			was, err := read(tx.sqlRunner)
			now := c.step(was, s.Now())
			if err != nil || now == was {
				return err
			}
			if err := now.save(ctx, tx, feed); err != nil || now.Since.Equal(was.Since) {
				return err
			}
			return tx.notify(ctx, now.notification(feed), "")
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
	occurred, calmFor := c.events > a.events, now.Sub(a.lastTrueAt)
	// No gateway may have been running when it would have resolved.
	lapsed := occurred && c.Calm > 0 && calmFor >= calm
	switch firing := c.Firing || occurred; {
	case firing && (a.State != AlertFiring || lapsed):
		if a.flapping = 0; a.State == AlertResolved && now.Sub(a.Since) < flapWindow {
			a.flapping = 1
		}
		a.State, a.Since, a.lastTrueAt, a.Message = AlertFiring, now, now, c.Message
	case occurred || firing && calmFor >= refresh:
		a.lastTrueAt, a.Message = now, c.Message
	case !firing && a.State == AlertFiring && (calm == 0 || calmFor >= calm):
		a.State, a.Since = AlertResolved, now
	}
	a.events = c.events
	return a
}
