package sinktest

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/alert"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

// takeOver has a gateway take a bucket whose sender seems dead. It sends two more rows, and runs a step while it holds the lease.
func (g *gateway) takeOver(name string, meanwhile func()) {
	g.Helper()
	var relieved bool
	g.deliverer(name).Output = outletFunc(func(parcel *outbound.Batch) error {
		relieved = true
		parcel.Sent.Store(2)
		g.eventually("the lease has the progress", func() bool {
			return len(g.query("SELECT bucket_id FROM ctrl_bucket_deliverer WHERE status <> 'done' AND row_count = 2")) == 1
		})
		meanwhile()
		return nil
	})
	g.eventually("the lease is free", func() bool {
		g.exec("UPDATE ctrl_bucket_deliverer SET leased_until = ?", g.instant(g.store.Now().Add(-time.Minute)))
		g.deliverNext(name)
		return relieved
	})
}

// sendInBackground delivers a bucket through an outlet, and returns once that is called. The result waits for the delivery.
func (g *gateway) sendInBackground(name string, send func(context.Context) error) (result func() (deliver.Delivery, error)) {
	var delivery deliver.Delivery
	var err error
	sending, ended := make(chan struct{}), make(chan struct{})
	d := g.deliverer(name)
	d.Output = stalledOutlet(func(ctx context.Context) error {
		close(sending)
		return send(ctx)
	})
	go func() {
		defer close(ended)
		ctx, cancel := context.WithTimeout(g.ctx, deadline)
		defer cancel()
		delivery, _, err = d.DeliverNext(ctx)
	}()
	select {
	case <-sending:
	case <-ended:
		g.Fatalf("nothing was sent: %+v, %v", delivery, err)
	}
	return func() (deliver.Delivery, error) {
		<-ended
		return delivery, err
	}
}

// stalledOutlet sends no row.
type stalledOutlet func(context.Context) error

func (f stalledOutlet) Send(ctx context.Context, _ *outbound.Batch) error { return f(ctx) }

func wokenSender(s *site) {
	frozen, successor, third := s.start(outboundFeed), s.start(outboundFeed), s.start(outboundFeed)
	frozen.load(sales(1, 3)...)
	third.receive("out")
	wake := make(chan struct{})
	result := frozen.sendInBackground("out", func(context.Context) error {
		<-wake
		return errors.New("the connection is stale")
	})
	successor.takeOver("out", func() {
		close(wake)
		delivery, err := result()
		s.must(err)
		s.expect("SELECT status, row_count FROM ctrl_bucket_deliverer WHERE row_count IS NOT NULL", "waiting|2")
		s.equal("the woken sender gives way", delivery.Taken, true)
		s.equal("the lease still holds", third.deliverNext("out").Taken, true)
	})
	successor.finish()
}

func relievedSender(s *site) {
	first, successor := s.start(outboundFeed), s.start(outboundFeed)
	first.load(sales(1, 3)...)
	result := first.sendInBackground("out", func(ctx context.Context) error {
		<-ctx.Done()
		return sink.Outage(ctx.Err())
	})
	successor.takeOver("out", func() {
		delivery, err := result()
		s.must(err)
		s.equal("the first sender gives way", delivery.Taken, true)
	})
	successor.finish()
}

// cutOffSender cannot learn that it has lost its lease, and must go by the time alone.
func cutOffSender(s *site) {
	var cutOff atomic.Bool
	first := s.interrupted(func(string) bool { return !cutOff.Load() }).start(outboundFeed)
	successor := s.start(outboundFeed)
	out, relief := first.receive("out"), successor.receive("out")
	first.load(sales(1, 3)...)
	out.trouble = func(string) error {
		cutOff.Store(true)
		s.eventually("the lease runs out", func() bool { return !successor.deliverNext("out").Taken })
		return nil
	}
	_, _, err := first.deliverer("out").DeliverNext(s.ctx)
	s.equal("it reports the outage", err != nil, true)
	s.equal("its rows", out.rows, []string{"1"})
	s.equal("the successor's rows", relief.rows, numbers(1, 3))
}

func retryDuringSend(s *site) {
	g, other := s.start(outboundFeed), s.start(outboundFeed)
	out, second := g.receive("out"), other.receive("out")
	g.load(sales(1, 2)...)
	out.trouble = troubleAt("1", errors.New("no right"))
	g.expectFailure("out", 1)
	s.must(deliver.RetryFailed(s.ctx, g.feed))
	out.trouble = func(string) error {
		s.must(deliver.RetryFailed(s.ctx, other.feed))
		other.deliverNext("out")
		return nil
	}
	g.finish()
	s.equal("the other gateway's rows", second.rows, []string{})
}

func wokenNotifier(s *site) {
	frozen, successor, third := s.start(salesColumns), s.start(salesColumns), s.start(salesColumns)
	frozen.raise("only")
	sendNext := func(g *gateway, send func() error) error {
		channel, err := alert.OpenChannel(s.ctx, g.feed, "test")
		if err == nil {
			_, _, err = channel.SendNext(s.ctx, func(context.Context, alert.Notification) error { return send() })
		}
		return err
	}
	sending, wake, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- sendNext(frozen, func() error {
			close(sending)
			<-wake
			return context.DeadlineExceeded
		})
	}()
	<-sending
	s.exec("UPDATE ctrl_channel SET taken_until = ?", s.instant(frozen.store.Now().Add(-time.Minute)))
	s.must(sendNext(successor, func() error {
		close(wake)
		s.must(<-ended)
		third.expectNews()
		return nil
	}))
	s.expect("SELECT sent_no, attempts FROM ctrl_channel", "1|0")
}
