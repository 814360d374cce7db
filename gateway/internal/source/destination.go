package source

import (
	"context"
	"errors"
)

// Destination is a queue that the gateway only sends to. Making one connects to nothing. Like a Source, it
// returns a *SetupError for what retrying cannot fix.
type Destination interface {
	// Publisher connects for sending, and creates what the queue's server lacks, such as a NATS stream.
	Publisher(ctx context.Context) (Publisher, error)
	// Check tries the connection and changes nothing. It returns what an operator should know.
	Check(ctx context.Context) (warnings []string, err error)
}

// Publisher sends messages to a queue.
type Publisher interface {
	// Publish may return before the message is stored. The caller may reuse payload.
	Publish(ctx context.Context, payload []byte) error
	// PublishAs is Publish with a message id, by which the queue or its reader can detect a duplicate.
	PublishAs(ctx context.Context, id string, payload []byte) error
	// Flush waits for every message so far, and returns how many the queue has stored since the publisher was made.
	Flush(ctx context.Context) (stored int, err error)
	Close() error
}

// ErrTooLarge says that a queue will never take a message, although it takes others.
var ErrTooLarge = errors.New("too large")
