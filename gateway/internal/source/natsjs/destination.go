package natsjs

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
)

// NewDestination returns a subject to send to. Its consumers are the receiver's affair.
func NewDestination(opts Options, to schema.NATSSource, log *zap.Logger) source.Destination {
	return destination{&natsSource{opts: opts, names: names{stream: to.Stream, subject: to.Subject}, log: log}}
}

type destination struct{ *natsSource }

func (d destination) Check(ctx context.Context) ([]string, error) {
	c, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer c.conn.Close()

	stream, err := c.streamInfo(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return []string{fmt.Sprintf("stream %s does not exist yet, and will be created", c.stream)}, nil
	}
	if err != nil {
		return nil, err
	}
	var warnings []string
	if stream.Config.Retention == jetstream.InterestPolicy && stream.State.Consumers == 0 {
		warnings = append(warnings, fmt.Sprintf("stream %s has no consumer, and keeps nothing until it has one (InterestPolicy)", c.stream))
	}
	return warnings, c.checkStream(stream.Config)
}
