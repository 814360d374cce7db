package notify

import (
	"context"

	"github.com/bucketgate/bucketgate/gateway/internal/queues"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// Queue publishes a notification's JSON under its id, by which the stream drops a repeat.
func Queue(q *queues.Queues, to schema.Destination) Sender {
	return func(ctx context.Context, n sink.Notification) error {
		destination, err := q.Destination(ctx, to)
		if err != nil {
			return err
		}
		publisher, err := destination.Publisher(ctx)
		if err != nil {
			return err
		}
		defer publisher.Close()
		if err := publisher.PublishAs(ctx, n.ID, n.Body); err != nil {
			return err
		}
		_, err = publisher.Flush(ctx)
		return err
	}
}
