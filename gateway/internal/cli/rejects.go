package cli

import (
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/display"
	"github.com/bucketgate/bucketgate/sink"
)

// payloadShown is how many characters of a payload the text shows.
const payloadShown = 200

func (a *app) rejectsCommand() *cobra.Command {
	var limit int
	var each bool
	list := a.withJSON(&cobra.Command{
		Use:   "list FEED",
		Short: "Show a feed's rejects, grouped by reason",
		Long: `Show the messages that could not be loaded, grouped by reason, the commonest first, with the newest
of each group. --each shows them one by one, newest first. So does --json, which gives the whole
payload: as payload, or as payload_base64 if it is not UTF-8.`,
		Example: `  bucketgate rejects list sales
  bucketgate rejects list sales --each
  bucketgate rejects list sales --limit 0 --json`,
		Args: argsAsInUse,
		RunE: a.configured(func(ctx context.Context, args []string) error { return a.listRejects(ctx, args[0], limit, each) }),
	})
	addLimit(list, &limit)
	list.Flags().BoolVar(&each, "each", false, "show rejects one by one")
	return group("rejects", "Work with the messages that could not be loaded", list, a.replayRejectsCommand())
}

// listRejects prints as it reads, since rejects may be many and large.
func (a *app) listRejects(ctx context.Context, arg string, limit int, each bool) error {
	store, feed, err := a.openFeed(ctx, sink.ReadOnly, arg)
	if err != nil {
		return err
	}
	defer store.Close()
	if !each && !a.json {
		return a.listRejectGroups(ctx, store, feed, limit)
	}
	show := a.showReject
	if a.json {
		show = a.showRejectAsJSON
	}
	shown := 0
	err = store.Rejects(ctx, feed, limit, func(r sink.Reject) error {
		shown++
		return show(r, shown == 1)
	})
	switch {
	case err != nil:
		return err
	case a.json && shown == 0:
		_, err = fmt.Fprintln(a.Stdout, "[]")
	case a.json:
		_, err = fmt.Fprintln(a.Stdout, "\n]")
	case shown == 0:
		a.notef("Feed %s has no rejects.", feed)
	}
	a.noteLimit(shown, limit)
	return err
}

func (a *app) showReject(r sink.Reject, first bool) error {
	t := newTable(a.Stdout)
	if !first {
		t.row()
	}
	t.linef("%s  bucket %d  %s", timestamp(r.RejectedAt), r.Bucket, r.Origin)
	t.row("  reason", r.Reason)
	t.row("  payload", shorten(r.Payload))
	return t.Flush()
}

func shorten(payload []byte) string {
	text := fmt.Sprintf("%.*s", payloadShown, payload)
	if len(text) < len(payload) {
		text += fmt.Sprintf("… (%s)", display.Count(len(payload), "byte"))
	}
	return text
}

func (a *app) showRejectAsJSON(r sink.Reject, first bool) error {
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
	encoded, err := encodeJSON(element, "  ")
	if err != nil {
		return err
	}
	before := ","
	if first {
		before = "["
	}
	_, err = fmt.Fprintf(a.Stdout, "%s\n  %s", before, encoded)
	return err
}
