// Package queues turns a feed's source into the source.Source that reads it, as the settings say.
package queues

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/base/config"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/internal/source/embedded"
	"github.com/bucketgate/bucketgate/gateway/internal/source/files"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq"
	"github.com/bucketgate/bucketgate/gateway/internal/source/natsjs"
	"github.com/bucketgate/bucketgate/gateway/internal/source/table"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// Purpose is what a command wants of the queues. It decides how the embedded server is started.
type Purpose int

// The purposes.
const (
	Serve Purpose = iota // a gateway: producers and other commands can connect
	Send                 // nobody else can connect
	Look                 // as Send, and the folder is not created
)

// Queues makes sources, and closes them together. One goroutine uses it, but for Destination.
type Queues struct {
	settings  *config.Settings
	databases []sink.Database // in which tables can be captured
	dialMQ    mq.Dialer
	purpose   Purpose
	log       *zap.Logger

	opening  sync.Mutex      // of the embedded server, which a Destination may be the first to need
	embedded *embedded.Queue // nil until a feed needs it
	sources  []source.Source
	closers  []func() error
}

// New connects to nothing. Without dialMQ, a feed on MQ is a *source.SetupError.
func New(settings *config.Settings, databases []sink.Database, dialMQ mq.Dialer, purpose Purpose, log *zap.Logger) *Queues {
	return &Queues{settings: settings, databases: databases, dialMQ: dialMQ, purpose: purpose, log: log}
}

// Source returns the source of a feed. The first that needs the embedded server starts it, or joins its gateway.
func (q *Queues) Source(ctx context.Context, feed *schema.Feed) (src source.Source, err error) {
	log := q.log.With(zap.String("feed", feed.Name))
	switch {
	case feed.Source.NATS != nil:
		src, err = q.nats(ctx, feed, log)
	case feed.Source.MQ != nil:
		src, err = q.mq(feed, log)
	case feed.Source.Files != nil:
		src = files.New(feed, log)
	case feed.Source.Table != nil:
		src, err = table.New(q.databases, feed, log)
	default:
		err = fmt.Errorf("feed %s has no source", feed.Name)
	}
	if err != nil {
		return nil, err
	}
	q.sources = append(q.sources, src)
	return src, nil
}

// Sources returns the sources of feeds, by name.
func (q *Queues) Sources(ctx context.Context, feeds []*schema.Feed) (map[string]source.Source, error) {
	sources := map[string]source.Source{}
	for _, feed := range feeds {
		src, err := q.Source(ctx, feed)
		if err != nil {
			return nil, err
		}
		sources[feed.Name] = src
	}
	return sources, nil
}

// Release closes one source ahead of the others.
func (q *Queues) Release(src source.Source) error {
	q.sources = slices.DeleteFunc(q.sources, func(other source.Source) bool { return other == src })
	return src.Close()
}

// Close closes the sources, and then stops the embedded server if this process runs it.
func (q *Queues) Close() error {
	var err error
	for _, src := range q.sources {
		err = errors.Join(err, src.Close())
	}
	for _, closer := range slices.Backward(q.closers) {
		err = errors.Join(err, closer())
	}
	q.sources, q.closers = nil, nil
	return err
}

// Describe names a feed's queue for an operator.
func Describe(feed *schema.Feed) string {
	if nats := feed.Source.NATS; nats != nil {
		return fmt.Sprintf("NATS stream %s, subject %s", nats.Stream, nats.Subject)
	}
	if files := feed.Source.Files; files != nil {
		return "files " + files.Path
	}
	if feed.Source.Table != nil {
		return "table " + feed.Source.Table.String()
	}
	return "MQ queue " + feed.Source.MQ.Queue
}

func (q *Queues) nats(ctx context.Context, feed *schema.Feed, log *zap.Logger) (source.Source, error) {
	opts, err := q.natsOptions(ctx)
	return natsjs.New(opts, feed.Name, *feed.Source.NATS, log), err
}

func (q *Queues) natsOptions(ctx context.Context) (natsjs.Options, error) {
	n := q.settings.NATS
	opts := natsjs.Options{
		URL: n.URL.Reveal(), Domain: n.Domain,
		User: n.User, Password: n.Password.Reveal(), Token: n.Token.Reveal(), CredsFile: n.Creds, NKeyFile: n.NKey,
		CAFile: n.CA, CertFile: n.Cert, KeyFile: n.Key,
		Replicas: n.Replicas, StreamMaxBytes: int64(n.StreamMaxBytes), AckWait: time.Duration(n.AckWait),
	}
	if n.URL.IsZero() {
		if err := q.openEmbedded(ctx); err != nil {
			return opts, err
		}
		opts = q.embedded.Options(opts)
	}
	return opts, nil
}

func (q *Queues) mq(feed *schema.Feed, log *zap.Logger) (source.Source, error) {
	if q.dialMQ == nil {
		return nil, needsIBM("feed " + feed.Name + " reads IBM MQ")
	}
	opts := ibmmq.Options{Target: q.settings.MQ.Target(), Connections: q.settings.MQ.Connections}
	return ibmmq.New(q.dialMQ, opts, *feed.Source.MQ, log), nil
}

func needsIBM(what string) error {
	return source.SetupErrorf("%s, which needs the binary bucketgate-ibm: "+
		"build cmd/bucketgate-ibm, or the target of that name in deploy/Dockerfile (see docs/mq.md)", what)
}
