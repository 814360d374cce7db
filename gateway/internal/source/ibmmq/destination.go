package ibmmq

import (
	"context"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/schema"
)

// NewDestination returns a queue to send rows to. The user needs only the PUT right on it.
func NewDestination(dial mq.Dialer, opts Options, to schema.MQSource, log *zap.Logger) source.Destination {
	return destination{New(dial, opts, to, log)}
}

type destination struct{ *Source }

func (d destination) Check(ctx context.Context) ([]string, error) {
	p, err := d.Publisher(ctx)
	if err != nil {
		return nil, err
	}
	return nil, p.Close()
}
