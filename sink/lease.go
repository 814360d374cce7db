package sink

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// leaseTime is how long other gateways leave a bucket to its sender after they last heard from it.
	leaseTime = 5 * time.Second
	// leaseRenewal is how often a sender is heard from, with how far it has got.
	leaseRenewal = time.Second
	// leasedPause is the wait before a bucket that another gateway is sending is looked at again.
	leasedPause = 100 * time.Millisecond
)

// lease keeps other gateways from sending a bucket too, through the delivery's retry_at, and notes in its row_count how
// far the sending has got. Both only spare the receiver repeats, so a write of them that fails loses nothing.
type lease struct {
	*Deliverer
	bucket int64
	parcel *Parcel
}

const isOpenDelivery = "bucket_id = ? AND deliverer_id = ? AND status <> 'done'"

func (l lease) take(ctx context.Context) error {
	s := l.feed.store
	err := s.transact(ctx, patient, func(tx *transaction) error {
		if err := l.feed.checkVersion(ctx, tx.sqlRunner); err != nil {
			return err
		}
		taken, err := tx.change(ctx, "UPDATE ctrl_bucket_deliverer SET retry_at = ? WHERE "+isOpenDelivery+" AND (retry_at IS NULL OR retry_at <= ?)",
			s.Now().Add(leaseTime), l.bucket, l.id, s.Now())
		if err != nil {
			return err
		}
		if taken == 0 {
			return errTaken
		}
		var sent int64
		err = tx.one(ctx, "SELECT row_count FROM ctrl_bucket_deliverer WHERE "+isOpenDelivery, args{l.bucket, l.id}, &sent)
		l.parcel.Sent.Store(sent)
		return err
	})
	if errors.Is(err, errTaken) {
		time.Sleep(leasedPause)
	}
	return err
}

// keep renews the lease until stop is called.
func (l lease) keep(ctx context.Context) (stop func()) {
	stopped := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(leaseRenewal):
				l.extend(ctx, leaseTime)
			}
		}
	})
	return func() {
		close(stopped)
		renewing.Wait()
	}
}

// release also runs when the gateway is stopping, so that the next one goes on at once, and from the right row.
func (l lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseRenewal)
	defer cancel()
	l.extend(ctx, 0)
}

func (l lease) extend(ctx context.Context, by time.Duration) {
	s := l.feed.store
	_, _ = s.update(ctx, "UPDATE ctrl_bucket_deliverer SET retry_at = ?, row_count = ? WHERE "+isOpenDelivery,
		s.Now().Add(by), l.parcel.Sent.Load(), l.bucket, l.id)
}
