package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// ErrUnknownDeliverer says that the feed's current version has no deliverer of that name.
var ErrUnknownDeliverer = errors.New("the feed has no such deliverer")

var actionTable = dialect.Table{
	Name: "ctrl_action", PrimaryKey: []string{"feed", "action_no"}, Indexes: [][]string{{"feed", "in_force"}}, Columns: slices.Concat(
		required(nameType, "feed"), required(numberType, "action_no"), required(wordType, "verb"), required(nameType, "deliverer, setting"),
		required(noteType, "acted_by, reason"), required(timestampType, "acted_at"), required(numberType, "in_force"), optional(noteType, "detail"),
	),
}

// Verb is what an action did.
type Verb string

// The verbs. A Brake is a pause that a gateway has made by itself.
const (
	Pause      Verb = "pause"
	Brake      Verb = "brake"
	Resume     Verb = "resume"
	Set        Verb = "set"
	AcceptLoss Verb = "accept-loss"
)

// Author says who acts, and why.
type Author struct {
	By     string `json:"by"`
	Reason string `json:"reason,omitempty"`
}

// Action is a control that somebody has used on a feed.
type Action struct {
	Verb      Verb   `json:"verb"`
	Deliverer string `json:"deliverer,omitempty"` // empty for the feed's intake
	Setting   string `json:"setting,omitempty"`   // as `set` was given it
	Detail    string `json:"detail,omitempty"`    // the loss that was accepted
	Author
	At time.Time `json:"at"`
}

func (a Action) String() string {
	subject := "intake"
	if a.Deliverer != "" {
		subject = "deliverer " + a.Deliverer
	}
	did := map[Verb]string{
		Pause: "paused " + subject, Brake: "braked " + subject, Resume: "resumed " + subject, Set: "set " + a.Setting, AcceptLoss: "accepted a loss",
	}
	text := a.By + " " + did[a.Verb]
	if a.Reason != "" {
		text += " (" + a.Reason + ")"
	}
	if a.Detail != "" {
		text += ": " + a.Detail
	}
	return text
}

// Pause stops a feed's intake, or else the deliverer named, in every gateway. It reports false if that was paused already.
func (s *Store) Pause(ctx context.Context, feed, deliverer string, author Author) (changed bool, err error) {
	err = s.control(ctx, feed, deliverer, func(tx *transaction) (err error) {
		changed, err = tx.pause(ctx, feed, Action{Verb: Pause, Deliverer: deliverer, Author: author, At: s.Now()})
		return err
	})
	return changed, err
}

// Resume undoes Pause, and for the intake releases the brake on rejects. It reports false if nothing was paused.
func (s *Store) Resume(ctx context.Context, feed, deliverer string, author Author) (changed bool, err error) {
	err = s.control(ctx, feed, deliverer, func(tx *transaction) error {
		ended, err := tx.change(ctx, "UPDATE ctrl_action SET in_force = 0 WHERE "+isPauseOf, feed, deliverer)
		if changed = ended > 0; err != nil || !changed {
			return err
		}
		if deliverer == "" {
			if err := tx.forgetRejects(ctx, feed); err != nil {
				return err
			}
		}
		return tx.record(ctx, feed, Action{Verb: Resume, Deliverer: deliverer, Author: author, At: s.Now()})
	})
	return changed, err
}

// SetBucketSize gives every gateway a bucket size for a feed. Zero takes it back.
func (s *Store) SetBucketSize(ctx context.Context, feed string, size schema.BucketSize, author Author) error {
	var value any
	setting := "bucket-size --clear"
	if size != 0 {
		value, setting = int64(size), "bucket-size "+size.String()
	}
	return s.control(ctx, feed, "", func(tx *transaction) error {
		if err := tx.exec(ctx, "UPDATE ctrl_feed SET bucket_size = ? WHERE feed = ?", value, feed); err != nil {
			return err
		}
		return tx.record(ctx, feed, Action{Verb: Set, Setting: setting, Author: author, At: s.Now()})
	})
}

// control acts under the ledger's lock, which puts a feed's actions in order.
func (s *Store) control(ctx context.Context, feed, deliverer string, act func(*transaction) error) error {
	return s.transact(ctx, patient, func(tx *transaction) error {
		if err := tx.lockLedger(ctx, feed); err != nil {
			return err
		}
		stored, err := s.readFeed(ctx, tx.sqlRunner, feed)
		if err != nil {
			return err
		}
		if deliverer != "" && !slices.ContainsFunc(stored.deliverers, func(d *Deliverer) bool { return d.Name == deliverer }) {
			return fmt.Errorf("%q: %w; it has %s", deliverer, ErrUnknownDeliverer, dialect.List(stored.deliverers, func(d *Deliverer) string { return d.Name }))
		}
		return act(tx)
	})
}

// isPauseOf is a condition on ctrl_action. Its markers are the feed and the deliverer.
const isPauseOf = "feed = ? AND in_force = 1 AND deliverer = ?"

func (tx *transaction) pause(ctx context.Context, feed string, a Action) (changed bool, err error) {
	verbs, err := pausesOf(ctx, tx.sqlRunner, feed, a.Deliverer)
	if err != nil || slices.Contains(verbs, a.Verb) {
		return false, err
	}
	return true, tx.record(ctx, feed, a)
}

func pausesOf(ctx context.Context, r sqlRunner, feed, deliverer string) ([]Verb, error) {
	return column[Verb](ctx, r, "SELECT verb FROM ctrl_action WHERE "+isPauseOf, feed, deliverer)
}

func (tx *transaction) record(ctx context.Context, feed string, a Action) error {
	var last, inForce int64
	if err := tx.one(ctx, "SELECT MAX(action_no) FROM ctrl_action WHERE feed = ?", args{feed}, &last); err != nil {
		return err
	}
	if a.Verb == Pause || a.Verb == Brake {
		inForce = 1
	}
	return tx.exec(ctx, "INSERT INTO ctrl_action (feed, action_no, in_force, "+actionColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		feed, last+1, inForce, string(a.Verb), a.Deliverer, a.Setting, note(a.By), note(a.Reason), a.At, note(a.Detail))
}

const actionColumns = "verb, deliverer, setting, acted_by, reason, acted_at, detail"

func readActions(ctx context.Context, r sqlRunner, where string, values ...any) ([]Action, error) {
	return collect(ctx, r, "SELECT "+actionColumns+" FROM ctrl_action WHERE "+where, values, func(a *Action) []any {
		return []any{&a.Verb, &a.Deliverer, &a.Setting, &a.By, &a.Reason, &a.At, &a.Detail}
	})
}

func (d *Deliverer) paused(ctx context.Context) (bool, error) {
	verbs, err := pausesOf(ctx, d.feed.store.read, d.feed.Name, d.Name)
	return len(verbs) > 0, err
}
