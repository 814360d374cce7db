package repair

import (
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/base/display"
	"github.com/bucketgate/bucketgate/gateway/internal/cli/app"
	"github.com/bucketgate/bucketgate/gateway/internal/cli/console"
	"github.com/bucketgate/bucketgate/gateway/internal/cli/usage"
	"github.com/bucketgate/bucketgate/schema/secret"
	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/control/aside"
	"github.com/bucketgate/bucketgate/sink/load/reject"
)

// payloadShown is how many characters of a payload the text shows.
const payloadShown = 200

func rejectsCommand(a *app.App) *cobra.Command {
	var limit int
	var each bool
	list := a.Console.WithJSON(&cobra.Command{
		Use:   "list FEED",
		Short: "Show a feed's rejects, grouped by reason",
		Long: `Show the messages that could not be loaded, grouped by reason, the commonest first, with the newest
of each group. --each shows them one by one, newest first. So does --json, which gives the whole
payload: as payload, or as payload_base64 if it is not UTF-8.

Messages that a deliverer has set aside, because its table refused them, are listed too, with their
rows as the payload.`,
		Example: `  bucketgate rejects list sales
  bucketgate rejects list sales --each
  bucketgate rejects list sales --limit 0 --json`,
		Args: usage.Args,
		RunE: a.Action(func(ctx context.Context, a *app.App, args []string) error {
			return listRejects(ctx, a, args[0], limit, each)
		}),
	})
	usage.AddLimit(list, &limit)
	list.Flags().BoolVar(&each, "each", false, "show rejects one by one")
	return usage.Group("rejects", "Work with the messages that could not be loaded", list, replayRejectsCommand(a))
}

// listRejects prints as it reads, since rejects may be many and large.
func listRejects(ctx context.Context, a *app.App, arg string, limit int, each bool) error {
	store, feed, err := a.OpenFeed(ctx, sink.ReadOnly, arg)
	if err != nil {
		return err
	}
	if !each && !a.Console.JSON {
		return listRejectGroups(ctx, a, store, feed, limit)
	}
	show := showReject
	if a.Console.JSON {
		show = showRejectAsJSON
	}
	shown := 0
	err = eachReject(ctx, store, feed, limit, func(r listed) error {
		shown++
		return show(a, r, shown == 1)
	})
	switch {
	case err != nil:
		return err
	case a.Console.JSON && shown == 0:
		_, err = fmt.Fprintln(a.Console.Stdout, "[]")
	case a.Console.JSON:
		_, err = fmt.Fprintln(a.Console.Stdout, "\n]")
	case shown == 0:
		a.Console.Notef("Feed %s has no rejects.", feed)
	}
	a.Console.NoteLimit(shown, limit)
	return err
}

// listed is a reject, or a message that a deliverer has set aside. The payload of the latter is its rows.
type listed struct {
	reject.Reject
	deliverer string // empty for a reject
}

// eachReject visits the set-aside messages and then the rejects, each newest first. A limit of zero is no limit.
func eachReject(ctx context.Context, store *sink.Store, feed string, limit int, visit func(listed) error) error {
	visited := 0
	err := aside.Each(ctx, store, feed, limit, func(m aside.Message) error {
		visited++
		return visit(listed{deliverer: m.Deliverer, Reject: reject.Reject{
			Bucket: m.Bucket, Message: m.Number, Reason: m.Reason, Payload: m.Rows, RejectedAt: m.At,
			Origin: m.Origin(),
		}})
	})
	if err != nil || limit > 0 && visited == limit {
		return err
	}
	return reject.Each(ctx, store, feed, max(0, limit-visited), func(r reject.Reject) error {
		r.Payload = secret.MaskPayload(r.Payload)
		return visit(listed{Reject: r})
	})
}

// group names the group that the message is listed in.
func (r listed) group() string {
	if r.deliverer == "" {
		return groupOf(r.Reason)
	}
	return "set aside by " + r.deliverer + ": " + groupOf(r.Reason)
}

func showReject(a *app.App, r listed, first bool) error {
	t := console.NewTable(a.Console.Stdout)
	if !first {
		t.Row()
	}
	t.Linef("%s  bucket %d  %s", console.Timestamp(r.RejectedAt), r.Bucket, r.Origin)
	t.Row("  reason", r.Reason)
	t.Row("  payload", shorten(r.Payload))
	return t.Flush()
}

func shorten(payload []byte) string {
	text := fmt.Sprintf("%.*s", payloadShown, payload)
	if len(text) < len(payload) {
		text += fmt.Sprintf("… (%s)", display.Count(len(payload), "byte"))
	}
	return text
}

func showRejectAsJSON(a *app.App, r listed, first bool) error {
	element := struct {
		Bucket     int64     `json:"bucket_id"`
		Message    int64     `json:"message_no"`
		RejectedAt time.Time `json:"rejected_at"`
		Deliverer  string    `json:"deliverer,omitempty"`
		Origin     string    `json:"origin"`
		Reason     string    `json:"reason"`
		Group      string    `json:"group"`
		Text       *string   `json:"payload,omitempty"`
		Bytes      []byte    `json:"payload_base64,omitempty"`
	}{
		Bucket: r.Bucket, Message: r.Message, RejectedAt: r.RejectedAt, Deliverer: r.deliverer,
		Origin: r.Origin, Reason: r.Reason, Group: r.group(), Bytes: r.Payload,
	}
	if utf8.Valid(r.Payload) {
		element.Text, element.Bytes = new(string(r.Payload)), nil
	}
	encoded, err := console.EncodeJSON(element, "  ")
	if err != nil {
		return err
	}
	before := ","
	if first {
		before = "["
	}
	_, err = fmt.Fprintf(a.Console.Stdout, "%s\n  %s", before, encoded)
	return err
}
