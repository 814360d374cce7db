package ibmmq

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
)

// redialAfter is how long a session waits before it dials again, once the server has refused a connection.
const redialAfter = time.Minute

// pool owns a session's connections to one queue manager, and lends out those whose unit of work is empty.
type pool struct {
	manager  *manager
	returned chan struct{} // signals that a connection may have become idle

	mu        sync.Mutex
	all, idle []*getter
	refusedAt time.Time
}

func newPool(m *manager, first *getter) *pool {
	return &pool{manager: m, returned: make(chan struct{}, 1), all: []*getter{first}, idle: []*getter{first}}
}

// borrow returns an idle connection or a new one. It returns nil if the server allows no more, or the queue is NOSHARE.
// That is not an error, because a new session would hit the same limit again.
func (p *pool) borrow(ctx context.Context) (*getter, error) {
	g, mayDial := p.takeIdle()
	if g != nil || !mayDial {
		return g, nil
	}
	g, err := p.manager.newGetter(ctx)

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case isAny(err, mqi.ChannelUnavailable, mqi.TooManyConnections, mqi.ObjectInUse):
		if p.refusedAt.IsZero() {
			p.manager.log.Warn("MQ allows no more connections, so loading is slower than it could be", zap.Error(err))
		}
		p.refusedAt = time.Now()
		return nil, nil
	case err != nil:
		return nil, err
	}
	p.all = append(p.all, g)
	return g, nil
}

func (p *pool) takeIdle() (g *getter, mayDial bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		g, p.idle = p.idle[last], p.idle[:last]
	}
	return g, time.Since(p.refusedAt) > redialAfter
}

func (p *pool) giveBack(g *getter) {
	p.manager.uncommitted.Add(-int64(g.uncommitted))
	g.reset()
	p.mu.Lock()
	p.idle = append(p.idle, g)
	p.mu.Unlock()
	select {
	case p.returned <- struct{}{}:
	default:
	}
}

// close backs out and ends every connection, lent or not. None may be in use.
func (p *pool) close() error {
	var wg sync.WaitGroup
	for _, g := range p.all {
		wg.Go(func() {
			p.manager.release(g.Conn)
			p.manager.uncommitted.Add(-int64(g.uncommitted))
		})
	}
	wg.Wait()
	p.all, p.idle = nil, nil
	return p.manager.stranded.err(p.manager.queue)
}
