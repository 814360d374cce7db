package alert

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/control"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
	"github.com/bucketgate/bucketgate/sink/internal/layout"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
)

var (
	notificationTable = dialect.Table{Name: "ctrl_notification", PrimaryKey: []string{"feed", "notification_no"}, Columns: slices.Concat(
		layout.Required(layout.Name, "feed"), layout.Required(layout.Number, "notification_no"), layout.Required(layout.Name, "job"),
		layout.Required(layout.Long, "body"), layout.Required(layout.Timestamp, "created_at"),
	)}
	channelTable = dialect.Table{Name: "ctrl_channel", PrimaryKey: []string{"feed", "channel"}, Columns: slices.Concat(
		layout.Required(layout.Name, "feed"), layout.Required(layout.Word, "channel"), layout.Required(layout.Number, "sent_no, attempts"),
		layout.Required(layout.Timestamp, "taken_until"), layout.Optional(layout.Note, "last_error"), layout.Optional(layout.Word, "taken_by"),
	)}
)

const (
	notificationVersion = 1

	sendTimeout = 10 * time.Second
	// sendLease is how long a gateway that dies while sending holds up its channel.
	sendLease = sendTimeout + 5*time.Second
	// newChannelReach is how far back a channel starts the first time that a gateway has it.
	newChannelReach = 10 * time.Minute
	// refusalsMax is how often a notification is offered to a receiver that will not have it.
	refusalsMax = 3
)

// ErrUnwanted is wrapped by a sender whose receiver refuses this notification, and may well take the next.
var ErrUnwanted = errors.New("the receiver refuses this notification")

// Notification says that an alert has fired or resolved. docs/feeds/jobs.md describes its JSON.
type Notification struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Feed    string    `json:"feed"`
	Alert   string    `json:"alert"`
	State   State     `json:"state"`
	At      time.Time `json:"at"`
	Text    string    `json:"text"`
	Subject string    `json:"subject,omitempty"`

	Metric string `json:"metric,omitempty"`
	schema.Figure
	When        string `json:"when,omitempty"`
	Description string `json:"description,omitempty"`

	// Body is all of the above, as it is stored and sent.
	Body []byte `json:"-"`
}

func (a Alert) Notification(feed string) Notification {
	n := Notification{Version: notificationVersion, ID: rand.Text(), Feed: feed, Alert: a.Name, State: a.State, At: a.Since, Metric: a.Metric}
	if a.Metric != "" {
		n.Label = a.Subject
	} else if n.Subject = a.Subject; a.State == Resolved {
		a.Message = "no longer so: " + a.Message
	}
	n.Text = fmt.Sprintf("[%s] %s in feed %s: %s", strings.ToUpper(string(a.State)), a.Name, feed, a.Message)
	return n
}

// Notify records a notification for every channel, and asks for a turn of a job unless that is empty.
func Notify(ctx context.Context, tx *sqldb.Tx, n Notification, job string) error {
	var body strings.Builder
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // people read "value > 2"
	if err := encoder.Encode(n); err != nil {
		return err
	}
	number, err := tx.Take(ctx, control.NotificationCounter, 1)
	if err != nil {
		return err
	}
	return tx.Exec(ctx, "INSERT INTO ctrl_notification (feed, notification_no, job, body, created_at) VALUES (?, ?, ?, ?, ?)",
		n.Feed, number, job, strings.TrimSpace(body.String()), n.At)
}

// Channel is one way out for a feed's notifications. They leave in order, through one gateway at a time.
type Channel struct {
	store *sqldb.Store
	key   sqldb.Args // for isChannel
}

const isChannel = "feed = ? AND channel = ?"

// OpenChannel returns the channel of a name, which from now on is kept every notification until it has sent it.
func OpenChannel(ctx context.Context, f *control.Feed, name string) (*Channel, error) {
	s := f.Store
	c := &Channel{store: s, key: sqldb.Args{f.Name, name}}
	var sent int64
	err := s.Read.One(ctx, "SELECT sent_no FROM ctrl_channel WHERE "+isChannel, c.key, &sent)
	if errors.Is(err, sqldb.ErrNoRow) {
		start := s.Now().Add(-newChannelReach)
		if err = s.Read.One(ctx, "SELECT MAX(notification_no) FROM ctrl_notification WHERE feed = ? AND created_at < ?", sqldb.Args{f.Name, start}, &sent); err == nil {
			_, err = s.Update(ctx, "INSERT INTO ctrl_channel (feed, channel, sent_no, attempts, taken_until) VALUES (?, ?, ?, 0, ?)", f.Name, name, sent, start)
		}
	}
	if err != nil && !sqldb.HasFault(err, dialect.Duplicate) {
		return nil, fmt.Errorf("open the channel %s: %w", name, err)
	}
	return c, nil
}

// Sending is what became of one try to send a notification.
type Sending struct {
	ID      string
	Attempt int64
	// Failure is the sender's error. The notification is tried again, unless it is Dropped.
	Failure error
	Dropped bool
}

// SendNext hands the oldest unsent notification to send. It reports false if there is none, or another gateway has it.
// A crash or an outage after send has worked makes it happen again, with the same ID.
func (c *Channel) SendNext(ctx context.Context, send func(context.Context, Notification) error) (_ Sending, found bool, err error) {
	var sent, number, attempts int64
	var takenUntil time.Time
	err = c.store.Read.One(ctx, `SELECT sent_no, attempts, taken_until,
		(SELECT MIN(n.notification_no) FROM ctrl_notification n WHERE n.feed = c.feed AND n.notification_no > c.sent_no)
		FROM ctrl_channel c WHERE `+isChannel, c.key, &sent, &attempts, &takenUntil, &number)
	if err != nil || number == 0 || takenUntil.After(c.store.Now()) {
		return Sending{}, false, err
	}
	owner := rand.Text()
	n, sendBy, err := c.take(ctx, owner, sent, number)
	if errors.Is(err, sqldb.ErrTaken) {
		return Sending{}, false, nil
	} else if err != nil {
		return Sending{}, false, err
	}
	limited, cancel := context.WithDeadline(ctx, sendBy)
	defer cancel()
	sending := Sending{ID: n.ID, Attempt: attempts + 1, Failure: send(limited, n)}
	sending.Dropped = errors.Is(sending.Failure, ErrUnwanted) && sending.Attempt >= refusalsMax
	return sending, true, c.settle(ctx, owner, sent, number, sending)
}

// take leases the channel, since no transaction may stay open while a receiver is slow.
// The time to send counts from the start of the lease, so that a gateway that freezes sends nothing after its end.
func (c *Channel) take(ctx context.Context, owner string, sent, number int64) (n Notification, sendBy time.Time, err error) {
	err = c.store.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error {
		now := c.store.Now()
		sendBy = time.Now().Add(sendTimeout)
		changed, err := tx.Change(ctx, "UPDATE ctrl_channel SET taken_by = ?, taken_until = ? WHERE taken_until <= ? AND sent_no = ? AND "+isChannel,
			append(sqldb.Args{owner, now.Add(sendLease), now, sent}, c.key...)...)
		if err != nil {
			return err
		}
		if changed == 0 {
			return sqldb.ErrTaken
		}
		var body string
		err = tx.One(ctx, "SELECT "+tx.Dialect.Long("body")+" FROM ctrl_notification WHERE feed = ? AND notification_no = ?", sqldb.Args{c.key[0], number}, &body)
		if n.Body = []byte(body); err != nil {
			return err
		}
		return json.Unmarshal(n.Body, &n)
	})
	return n, sendBy, err
}

// settle gives the channel back, unless another gateway has taken it over.
// It outlasts a shutdown by a moment, so that what was sent is not sent again.
func (c *Channel) settle(ctx context.Context, owner string, sent, number int64, sending Sending) error {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })()

	values := sqldb.Args{number, 0, nil}
	if sending.Failure != nil && !sending.Dropped {
		values = sqldb.Args{sent, sending.Attempt, layout.FitNote(sending.Failure.Error())}
	}
	_, err := c.store.Update(lasting, "UPDATE ctrl_channel SET sent_no = ?, attempts = ?, last_error = ?, taken_until = ? WHERE taken_by = ? AND "+isChannel,
		slices.Concat(values, sqldb.Args{c.store.Now().Add(-sendLease), owner}, c.key)...)
	return err
}
