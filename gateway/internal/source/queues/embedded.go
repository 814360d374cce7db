package queues

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source/embedded"
)

func (q *Queues) embeddedNATS(ctx context.Context) (nats.InProcessConnProvider, error) {
	q.opening.Lock()
	defer q.opening.Unlock()
	if q.embedded == nil {
		if err := q.openEmbedded(ctx); err != nil {
			return nil, err
		}
	}
	return q.embedded, nil
}

func (q *Queues) openEmbedded(ctx context.Context) (err error) {
	settings, log := q.env.Settings, q.env.Log
	opts := embedded.Options{
		Dir: filepath.Join(settings.DataDir, "queue"), Token: settings.NATS.Token.Reveal(), NoSync: settings.NATS.NoSync,
	}
	if q.purpose == Serve {
		opts.Listen = settings.NATS.Listen
	}
	if _, err := os.Stat(opts.Dir); q.purpose == Look && errors.Is(err, fs.ErrNotExist) {
		// An empty temporary queue stands in for the missing one, so that nothing is created in the data folder.
		if opts.Dir, err = q.scratchDir(); err != nil {
			return err
		}
	}
	queue, err := embedded.Open(ctx, opts, log)
	if err != nil {
		return err
	}
	q.embedded, q.closers = queue, append(q.closers, queue.Close)
	switch {
	case q.purpose != Serve:
	case queue.Joined():
		log.Warn("another gateway runs the embedded NATS server; this one can load only while that one runs",
			zap.String("addr", queue.Addr()))
	default:
		log.Info("the embedded NATS server is listening", zap.String("addr", queue.Addr()), zap.String("dir", opts.Dir))
	}
	return nil
}

// WouldListen reports whether a gateway would start the embedded server for the sources made so far.
func (q *Queues) WouldListen() bool { return q.embedded != nil && !q.embedded.Joined() }

// TryListening starts and stops an empty server, on the address that a gateway would use.
func (q *Queues) TryListening() error {
	dir, err := q.scratchDir()
	if err != nil {
		return err
	}
	n := q.env.Settings.NATS
	server, err := embedded.Start(embedded.Options{Dir: dir, Listen: n.Listen, Token: n.Token.Reveal()}, q.env.Log)
	if err != nil {
		return err
	}
	return server.Close()
}

func (q *Queues) scratchDir() (string, error) {
	dir, err := os.MkdirTemp("", "bucketgate-")
	if err == nil {
		q.closers = append(q.closers, func() error { return os.RemoveAll(dir) })
	}
	return dir, err
}
