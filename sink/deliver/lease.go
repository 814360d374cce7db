package deliver

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bucketgate/bucketgate/schema/value"
	"github.com/bucketgate/bucketgate/sink/internal/sqldb"
	"github.com/bucketgate/bucketgate/sink/target/outbound"
)

const (
	// leaseTime is how long other gateways leave a bucket to its sender after they last heard from it.
	leaseTime = 5 * time.Second
	// leaseRenewal is how often a sender is heard from, with how far it has got.
	leaseRenewal = time.Second
)

// lease keeps other gateways from sending a bucket too, and notes in the delivery's row_count how far the sending has
// got. Only its owner writes either. Both only spare the receiver repeats, so a write of them that fails loses nothing.
type lease struct {
	*Deliverer
	bucket int64
	parcel *outbound.Parcel
	owner  string

	writing sync.Mutex                // keeps an older count of rows from landing on a newer
	ends    atomic.Pointer[time.Time] // by this process's clock
}

const isOpenDelivery = "bucket_id = ? AND deliverer_id = ? AND status <> 'done'"

// underLease sends a parcel while no other gateway does. It fails with errTaken if another has the bucket or takes it
// over, or if the delivery is called off. Then the context of send ends, and so do the parcel's rows.
func (d *Deliverer) underLease(ctx context.Context, bucket int64, parcel *outbound.Parcel, send func(context.Context) error) error {
	l := &lease{Deliverer: d, bucket: bucket, parcel: parcel, owner: rand.Text()}
	if err := l.take(ctx); errors.Is(err, sqldb.ErrTaken) {
		return giveWay(ctx)
	} else if err != nil {
		return err
	}
	sending, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	parcel.Rows = l.whileHeld(sending, parcel.Rows)
	sent := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() { stop(l.keep(ctx, sent)) })
	err := send(sending)
	close(sent)
	renewing.Wait()
	if err != nil && (errors.Is(context.Cause(sending), sqldb.ErrTaken) || errors.Is(l.release(ctx), sqldb.ErrTaken)) {
		return sqldb.ErrTaken
	}
	return err
}

func (l *lease) take(ctx context.Context) error {
	s := l.Feed.Store
	return s.Transact(ctx, sqldb.ForControlRows, func(tx *sqldb.Tx) error {
		if err := l.Feed.CheckVersion(ctx, tx.Runner); err != nil {
			return err
		}
		ends := time.Now().Add(leaseTime)
		taken, err := tx.Change(ctx, "UPDATE ctrl_bucket_deliverer SET leased_by = ?, leased_until = ? WHERE "+isOpenDelivery+
			" AND (leased_until IS NULL OR leased_until <= ?)", l.owner, s.OnClock(ends), l.bucket, l.ID, s.Now())
		if err != nil {
			return err
		}
		if taken == 0 {
			return sqldb.ErrTaken
		}
		l.ends.Store(&ends)
		var sent int64
		err = tx.One(ctx, "SELECT row_count FROM ctrl_bucket_deliverer WHERE "+isOpenDelivery, sqldb.Args{l.bucket, l.ID}, &sent)
		l.parcel.Sent.Store(sent)
		return err
	})
}

// keep renews the lease until sent is closed, or fails with errTaken once it is lost.
func (l *lease) keep(ctx context.Context, sent <-chan struct{}) error {
	for {
		select {
		case <-sent:
			return nil
		case <-time.After(leaseRenewal):
			if err := l.extend(ctx, leaseTime); errors.Is(err, sqldb.ErrTaken) {
				return err
			}
		}
	}
}

// whileHeld hands out no row after the lease has run out, as it does in a freeze or an outage, unless it can be renewed.
func (l *lease) whileHeld(ctx context.Context, rows sqldb.Rows) sqldb.Rows {
	return func(yield func(value.Row, error) bool) {
		for row, err := range rows {
			if err == nil {
				err = ctx.Err()
			}
			if err == nil && time.Now().After(*l.ends.Load()) {
				err = l.extend(ctx, leaseTime)
			}
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}

// release also runs when the gateway is stopping, so that the next one goes on at once, and from the right row.
func (l *lease) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseRenewal)
	defer cancel()
	return l.extend(ctx, -leaseTime) // in the past by the clock of every gateway
}

// extend fails with errTaken if the lease has another owner, or its delivery is done or called off.
func (l *lease) extend(ctx context.Context, by time.Duration) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	s, ends := l.Feed.Store, time.Now().Add(by)
	held, err := s.Update(ctx, "UPDATE ctrl_bucket_deliverer SET leased_until = ?, row_count = ? WHERE leased_by = ? AND "+isOpenDelivery,
		s.OnClock(ends), l.parcel.Sent.Load(), l.owner, l.bucket, l.ID)
	if err != nil {
		return err
	}
	if held == 0 {
		return sqldb.ErrTaken
	}
	l.ends.Store(&ends)
	return nil
}
