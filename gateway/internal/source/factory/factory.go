// Package factory defines how the gateway creates a feed's source without knowing its kind. It has only types.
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

// Spec is a source's configuration from one feed file. The Read function of a feedfile.SourceKind stores it in
// schema.Source.Spec.
type Spec interface {
	// NewSource creates the source without connecting. It reports a wrong configuration as a *source.SetupError.
	NewSource(ctx context.Context, env Env, feed *schema.Feed) (source.Source, error)
}

// Env is what the running program offers its sources.
type Env struct {
	Settings  *config.Settings
	Log       *zap.Logger
	Databases []sink.Database // the kinds of database whose tables can be captured
	DialMQ    mq.Dialer       // nil in a binary without IBM's client
	// EmbeddedNATS starts the embedded server, or connects to the gateway that runs it. It is safe for concurrent use.
	EmbeddedNATS func(ctx context.Context) (nats.InProcessConnProvider, error)
}
