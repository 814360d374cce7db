// Package factory is the contract by which the gateway makes a feed's source without knowing its kind.
// It has only types.
package factory

import (
	"context"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/base/config"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// Spec is a source with one feed's keys: what the Read of its feedfile.SourceKind puts in schema.Source.Spec.
type Spec interface {
	// NewSource connects to nothing. Its errors are as those of a source.Source.
	NewSource(ctx context.Context, env Env, feed *schema.Feed) (source.Source, error)
}

// Env is what the running program offers its sources.
type Env struct {
	Settings  *config.Settings
	Log       *zap.Logger
	Databases []sink.Database // in which tables can be captured
	DialMQ    mq.Dialer       // nil in a binary without IBM's client
	// EmbeddedNATS starts the embedded server, or joins the gateway that runs it. Any goroutine may call it.
	EmbeddedNATS func(ctx context.Context) (nats.InProcessConnProvider, error)
}
