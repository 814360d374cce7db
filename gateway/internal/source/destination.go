package source

import (
	"context"
	"errors"
)

// Destination is a queue that the gateway only sends to. Making one connects to nothing, and its errors are as a Source's.
type Destination interface {
	// Publisher connects for sending, and creates what is missing.
	Publisher(ctx context.Context) (Publisher, error)
	// Check tries the connection and changes nothing. It returns what an operator should know.
	Check(ctx context.Context) (warnings []string, err error)
}

// ErrTooLarge says that a queue will never take a message, although it takes others.
var ErrTooLarge = errors.New("too large")
