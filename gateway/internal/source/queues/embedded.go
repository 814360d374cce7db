package queues

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source/embedded"
)

func (q *Queues) openEmbedded(ctx context.Context) (err error) {
	q.opening.Lock()
	defer q.opening.Unlock()
	if q.embedded != nil {
		return nil
	}
	opts := embedded.Options{Dir: filepath.Join(q.settings.DataDir, "queue"), Token: q.settings.NATS.Token.Reveal(), NoSync: q.settings.NATS.NoSync}
	if q.purpose == Serve {
		opts.Listen = q.settings.NATS.Listen
	}
	if _, err := os.Stat(opts.Dir); q.purpose == Look && errors.Is(err, fs.ErrNotExist) {
		// A queue that was never used reads as an empty one.
		if opts.Dir, err = q.scratchDir(); err != nil {
			return err
		}
	}
	queue, err := embedded.Open(ctx, opts, q.log)
	if err != nil {
		return err
	}
	q.embedded, q.closers = queue, append(q.closers, queue.Close)
	switch {
	case q.purpose != Serve:
	case queue.Joined():
		q.log.Warn("another gateway runs the embedded NATS server; this one can load only while that one runs", zap.String("addr", queue.Addr()))
	default:
		q.log.Info("the embedded NATS server is listening", zap.String("addr", queue.Addr()), zap.String("dir", opts.Dir))
	}
	return nil
}

// WouldListen reports whether a gateway would start the embedded server for the sources made so far.
func (q *Queues) WouldListen() bool { return q.embedded != nil && !q.embedded.Joined() }

// TryListening starts an empty server where a gateway would, and stops it.
func (q *Queues) TryListening() error {
	dir, err := q.scratchDir()
	if err != nil {
		return err
	}
	server, err := embedded.Start(embedded.Options{Dir: dir, Listen: q.settings.NATS.Listen, Token: q.settings.NATS.Token.Reveal()}, q.log)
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
