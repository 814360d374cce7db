package rig

import (
	"context"
	"fmt"

	"github.com/bucketgate/bucketgate/sink/alert"
)

// Notifications returns the notifications that were stored since its last call.
func Notifications(g *Gateway) (sent []alert.Notification) {
	g.Helper()
	channel, err := alert.OpenChannel(g.Ctx, g.Feed, "test")
	for found := true; found && err == nil; {
		_, found, err = channel.SendNext(g.Ctx, func(_ context.Context, n alert.Notification) error {
			sent = append(sent, n)
			return nil
		})
	}
	g.Must(err)
	return sent
}

// ExpectNews checks the new notifications. Each is written as "state alert subject".
func ExpectNews(g *Gateway, want ...string) {
	g.Helper()
	var got []string
	for _, n := range Notifications(g) {
		got = append(got, fmt.Sprintf("%s %s %s", n.State, n.Alert, n.Subject+n.Label))
	}
	g.Equal("notifications", got, want)
}

// Raise fires alerts of the feed sales.
func Raise(g *Gateway, alerts ...string) {
	g.Helper()
	for _, name := range alerts {
		g.Must(alert.Set(g.Ctx, g.Store, "sales", alert.Condition{Alert: name, Firing: true}))
	}
}
