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
	"github.com/bucketgate/bucketgate/sink"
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
payload: as payload, or as payload_base64 if it is not UTF-8.`,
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
	err = reject.Each(ctx, store, feed, limit, func(r reject.Reject) error {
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

func showReject(a *app.App, r reject.Reject, first bool) error {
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

func showRejectAsJSON(a *app.App, r reject.Reject, first bool) error {
	element := struct {
		Bucket     int64     `json:"bucket_id"`
		Message    int64     `json:"message_no"`
		RejectedAt time.Time `json:"rejected_at"`
		Origin     string    `json:"origin"`
		Reason     string    `json:"reason"`
		Group      string    `json:"group"`
		Text       *string   `json:"payload,omitempty"`
		Bytes      []byte    `json:"payload_base64,omitempty"`
	}{Bucket: r.Bucket, Message: r.Message, RejectedAt: r.RejectedAt, Origin: r.Origin, Reason: r.Reason, Group: groupOf(r.Reason), Bytes: r.Payload}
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
