package deliverer

import (
	"context"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/sink"
)

// blockedPatience is how long a move may wait its turn before the log says so.
const blockedPatience = 30 * time.Second

// besideStages runs deliver, while the later stages of realtime deliverers are refreshed as they fall due.
// A drain waits for no timer: it refreshes those that are due at its start, and leaves its own rows in the first stage.
func (ds *Deliverers) besideStages(ctx context.Context, drain bool, deliver func(context.Context) error) error {
	if drain {
		if err := ds.moveAll(ctx, true); err != nil {
			return err
		}
		return deliver(ctx)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return ds.moveAll(ctx, false) })
	group.Go(func() error { return deliver(ctx) })
	return group.Wait()
}

// moveAll runs until ctx ends; or with once, until the moves that are due now are done or blocked.
func (ds *Deliverers) moveAll(ctx context.Context, once bool) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, d := range ds.Feed.Deliverers() {
		if mover := d.Mover(); mover != nil {
			group.Go(func() error { return ds.moveStages(ctx, d.Name, mover, once) })
		}
	}
	return group.Wait()
}

func (ds *Deliverers) moveStages(ctx context.Context, name string, mover *sink.Mover, once bool) error {
	retrier, log := ds.Retrier("stages of "+name), ds.Log.With(zap.String("deliverer", name))
	blockedLog, freeAt := rate.Sometimes{Interval: blockedPatience}, time.Now()
	return retrier.Run(ctx, func(ctx context.Context) error {
		for {
			moves, err := mover.MoveDue(ctx, ds.Store.Now())
			if err != nil {
				return err
			}
			retrier.Working()
			var more, blocked bool
			for _, move := range moves {
				more, blocked = more || move.More, blocked || move.Blocked
				if move.Rows > 0 {
					log.Debug("rows moved", zap.String("stage", move.Stage), zap.Int64("rows", move.Rows))
				}
			}
			if !blocked {
				freeAt = time.Now()
			} else if time.Since(freeAt) > blockedPatience {
				blockedLog.Do(func() { log.Warn("a query locks a stage; its rows move on once that ends") })
			}
			if !more && (once || !loop.Sleep(ctx, pollInterval)) {
				return nil
			}
		}
	})
}
