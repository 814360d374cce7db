package delivering

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/bucketgate/bucketgate/sink"
	"github.com/bucketgate/bucketgate/sink/alert"
	"github.com/bucketgate/bucketgate/sink/deliver"
	"github.com/bucketgate/bucketgate/sink/sinktest/rig"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

// takeOver makes a gateway take over a bucket whose sender seems dead. The gateway sends two more rows, and calls
// meanwhile during its lease.
func takeOver(g *rig.Gateway, name string, meanwhile func()) {
	g.Helper()
	var relieved bool
	g.Deliverer(name).Output = rig.OutputFunc(func(batch *outbound.Batch) error {
		relieved = true
		batch.Sent.Store(2)
		g.Eventually("the lease has the progress", func() bool {
			return len(g.Query("SELECT bucket_id FROM ctrl_bucket_deliverer WHERE status <> 'done' AND row_count = 2")) == 1
		})
		meanwhile()
		return nil
	})
	g.Eventually("the lease is free", func() bool {
		g.Exec("UPDATE ctrl_bucket_deliverer SET leased_until = ?", g.Instant(g.Store.Now().Add(-time.Minute)))
		g.DeliverNext(name)
		return relieved
	})
}

// sendInBackground starts a delivery, and returns once it has called send. The returned function waits for the delivery
// to end.
func sendInBackground(g *rig.Gateway, name string, send func(context.Context) error) (result func() (deliver.Delivery, error)) {
	var delivery deliver.Delivery
	var err error
	sending, ended := make(chan struct{}), make(chan struct{})
	d := g.Deliverer(name)
	d.Output = stalledOutput(func(ctx context.Context) error {
		close(sending)
		return send(ctx)
	})
	go func() {
		defer close(ended)
		ctx, cancel := context.WithTimeout(g.Ctx, rig.Deadline)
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

// stalledOutput sends no row.
type stalledOutput func(context.Context) error

func (f stalledOutput) Send(ctx context.Context, _ *outbound.Batch) error { return f(ctx) }

func wokenSender(s *rig.Site) {
	frozen, successor, third := s.Start(rig.OutboundFeed), s.Start(rig.OutboundFeed), s.Start(rig.OutboundFeed)
	frozen.Load(rig.Sales(1, 3)...)
	rig.Receive(third, "out")
	wake := make(chan struct{})
	result := sendInBackground(frozen, "out", func(context.Context) error {
		<-wake
		return errors.New("the connection is stale")
	})
	takeOver(successor, "out", func() {
		close(wake)
		delivery, err := result()
		s.Must(err)
		s.Expect("SELECT status, row_count FROM ctrl_bucket_deliverer WHERE row_count IS NOT NULL", "waiting|2")
		s.Equal("the woken sender gives way", delivery.Taken, true)
		s.Equal("the lease still holds", third.DeliverNext("out").Taken, true)
	})
	successor.Finish()
}

func relievedSender(s *rig.Site) {
	first, successor := s.Start(rig.OutboundFeed), s.Start(rig.OutboundFeed)
	first.Load(rig.Sales(1, 3)...)
	result := sendInBackground(first, "out", func(ctx context.Context) error {
		<-ctx.Done()
		return sink.Outage(ctx.Err())
	})
	takeOver(successor, "out", func() {
		delivery, err := result()
		s.Must(err)
		s.Equal("the first sender gives way", delivery.Taken, true)
	})
	successor.Finish()
}

// cutOffSender tests a sender that cannot learn that it has lost its lease, and so must rely on the lease's expiry
// time.
func cutOffSender(s *rig.Site) {
	var cutOff atomic.Bool
	first := rig.InterruptedSite(s, func(string) bool { return !cutOff.Load() }).Start(rig.OutboundFeed)
	successor := s.Start(rig.OutboundFeed)
	out, relief := rig.Receive(first, "out"), rig.Receive(successor, "out")
	first.Load(rig.Sales(1, 3)...)
	out.Trouble = func(string) error {
		cutOff.Store(true)
		s.Eventually("the lease runs out", func() bool { return !successor.DeliverNext("out").Taken })
		return nil
	}
	_, _, err := first.Deliverer("out").DeliverNext(s.Ctx)
	s.Equal("it reports the outage", err != nil, true)
	s.Equal("its rows", out.Rows, []string{"1"})
	s.Equal("the successor's rows", relief.Rows, rig.Numbers(1, 3))
}

func retryDuringSend(s *rig.Site) {
	g, other := s.Start(rig.OutboundFeed), s.Start(rig.OutboundFeed)
	out, second := rig.Receive(g, "out"), rig.Receive(other, "out")
	g.Load(rig.Sales(1, 2)...)
	out.Trouble = rig.TroubleAt("1", errors.New("no right"))
	expectFailure(g, "out", 1)
	s.Must(deliver.RetryFailed(s.Ctx, g.Feed))
	out.Trouble = func(string) error {
		s.Must(deliver.RetryFailed(s.Ctx, other.Feed))
		other.DeliverNext("out")
		return nil
	}
	g.Finish()
	s.Equal("the other gateway's rows", second.Rows, []string{})
}

func wokenNotifier(s *rig.Site) {
	frozen, successor, third := s.Start(rig.SalesColumns), s.Start(rig.SalesColumns), s.Start(rig.SalesColumns)
	rig.Raise(frozen, "only")
	sendNext := func(g *rig.Gateway, send func() error) error {
		channel, err := alert.OpenChannel(s.Ctx, g.Feed, "test")
		if err == nil {
			_, _, err = channel.SendNext(s.Ctx, func(context.Context, alert.Notification) error { return send() })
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
	s.Exec("UPDATE ctrl_channel SET taken_until = ?", s.Instant(frozen.Store.Now().Add(-time.Minute)))
	s.Must(sendNext(successor, func() error {
		close(wake)
		s.Must(<-ended)
		rig.ExpectNews(third)
		return nil
	}))
	s.Expect("SELECT sent_no, attempts FROM ctrl_channel", "1|0")
}
