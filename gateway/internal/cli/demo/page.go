package demo

import (
	"context"
	"math"
	"net"
	"time"

	"golang.org/x/time/rate"

	"github.com/bucketgate/bucketgate/gateway/internal/monitor/httpapi"
	"github.com/bucketgate/bucketgate/gateway/internal/service"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
)

const (
	// lingeringDays limits how much disk a forgotten demo can fill. Sending them takes about half an hour.
	lingeringDays = 30
	// The traffic of those days rises and falls, so that the charts have something to show.
	meanPerSecond, swing = 400, 0.7
	tide                 = 50 * time.Second
)

// servePage serves the status page on a free local port. The demo also runs if it cannot open one.
func (d *demo) servePage(ctx context.Context, gateway *service.Service) (stop func()) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		d.screen.printf("There is no status page: %v\n", err)
		return func() {}
	}
	until := "while the demo runs; --watch keeps it going"
	if d.lingering {
		until = "until Ctrl-C"
	}
	d.screen.printf("Status page: %s  %s\n", d.screen.paint(cyan, "http://"+listener.Addr().String()+"/"), d.screen.paint(dim, until))
	return httpapi.Serve(listener, gateway)
}

// linger slowly sends more days of traffic for the status page to show, until the user stops it.
func (d *demo) linger(ctx context.Context, src source.Source) error {
	started := time.Now()
	pace := func() rate.Limit {
		return rate.Limit(meanPerSecond * (1 + swing*math.Sin(2*math.Pi*float64(time.Since(started))/float64(tide))))
	}
	var cafes chain
	for i := range lingeringDays {
		t := cafes.trade(day.AddDate(0, 0, i), payments)
		if err := d.send(ctx, src, t.messages, pace); err != nil {
			return err
		}
		if err := d.mend(ctx, src, t); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}
