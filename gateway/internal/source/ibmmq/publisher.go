package ibmmq

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/base/loop"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqi"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

const (
	// putsPerCommit is large enough to make the commit's log write cheap, and small enough for readers to see messages
	// soon.
	putsPerCommit = 1000
	// fullQueueTimeout is how long a put waits for a gateway to make room.
	fullQueueTimeout = 10 * time.Second
)

type publisher struct {
	connection
	manager     *manager
	uncommitted int
	stored      int
	lost        error // a commit failed, so what was put before it may or may not be stored
}

// Publisher sends persistent UTF-8 text, to the first queue manager that can be reached. The queue must exist: only an
// administrator can define one.
func (s *Source) Publisher(ctx context.Context) (source.Publisher, error) {
	var failures []error
	for _, m := range s.managers {
		p, err := m.newPublisher(ctx)
		if err == nil {
			return p, nil
		}
		failures = append(failures, m.named(err))
	}
	return nil, errors.Join(failures...)
}

func (m *manager) newPublisher(ctx context.Context) (*publisher, error) {
	if err := m.releaseStranded(); err != nil {
		return nil, err
	}
	conn, err := m.open(ctx, mqi.OpenOutput, putting)
	if err != nil {
		return nil, err
	}
	return &publisher{connection: conn, manager: m}, nil
}

func (p *publisher) Publish(ctx context.Context, payload []byte) error {
	return p.PublishAs(ctx, "", payload)
}

func (p *publisher) PublishAs(ctx context.Context, id string, payload []byte) error {
	if err := errors.Join(p.lost, ctx.Err()); err != nil {
		return err
	}
	giveUp := time.Now().Add(fullQueueTimeout)
	for {
		md, options := describe(id)
		err := p.queue.Put(&md, options, payload)
		switch {
		case err == nil:
			p.uncommitted++
			if p.uncommitted < putsPerCommit {
				return nil
			}
			return p.commit()
		case isAny(err, mqi.SyncpointLimit, mqi.QueueFull) && p.uncommitted > 0:
			if err := p.commit(); err != nil {
				return err
			}
		case errors.Is(err, mqi.QueueFull) && time.Now().Before(giveUp) && ctx.Err() == nil:
			loop.Sleep(ctx, source.PollInterval)
		default:
			return putting.explain(p.manager.queue, err)
		}
	}
}

// describe returns the descriptor and options for a put. If id is empty, the queue manager generates one. Otherwise the
// MsgId is the first 24 bytes of the id's SHA-256.
func describe(id string) (mq.Descriptor, mq.PutOptions) {
	md := mq.Descriptor{Format: mqi.FormatString, CCSID: mqi.CCSIDUTF8, Persistent: true}
	if id == "" {
		return md, mqi.PutSyncpoint | mqi.PutNewID
	}
	hash := sha256.Sum256([]byte(id))
	copy(md.ID[:], hash[:])
	return md, mqi.PutSyncpoint
}

func (p *publisher) commit() error {
	if p.lost != nil || p.uncommitted == 0 {
		return p.lost
	}
	if err := p.Commit(); err != nil {
		p.lost = committing.explain(p.manager.queue, err)
		return p.lost
	}
	p.stored, p.uncommitted = p.stored+p.uncommitted, 0
	return nil
}

func (p *publisher) Flush(context.Context) (int, error) {
	err := p.commit()
	return p.stored, err
}

// Close drops what was not yet committed.
func (p *publisher) Close() error {
	if p.Conn != nil {
		p.manager.release(p.Conn)
		p.Conn, p.lost = nil, errors.New("the publisher is closed")
	}
	return nil
}
