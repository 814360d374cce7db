package ibmmq

import (
	"context"
	"crypto/sha256"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/schema"
)

// NewDestination returns a queue to put on, which takes no right but that.
func NewDestination(dial mq.Dialer, opts Options, to schema.MQSource, log *zap.Logger) source.Destination {
	return destination{New(dial, opts, to, log).(*Source)}
}

type destination struct{ source *Source }

func (d destination) Publisher(ctx context.Context) (source.Publisher, error) {
	if err := d.source.releaseStranded(); err != nil {
		return nil, err
	}
	return d.source.Publisher(ctx)
}

func (d destination) Check(ctx context.Context) ([]string, error) {
	p, err := d.Publisher(ctx)
	if err != nil {
		return nil, err
	}
	return nil, p.Close()
}

// describe returns what a put needs for a message with an id, or for one that leaves that to the queue manager.
// A MsgId has 24 bytes, so it is the start of the id's SHA-256.
func describe(id string) (mq.Descriptor, mq.PutOptions) {
	md := mq.Descriptor{Format: mq.FormatString, CCSID: mq.CCSIDUTF8, Persistent: true}
	if id == "" {
		return md, mq.PutSyncpoint | mq.PutNewID
	}
	hash := sha256.Sum256([]byte(id))
	copy(md.ID[:], hash[:])
	return md, mq.PutSyncpoint
}
