package embedded

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/base/loop"
)

// acceptRetry is the pause after a failed accept, as when the process has run out of files.
const acceptRetry = time.Second

// listener accepts TCP connections and relays them to the server through a syncedConn. The server must not listen
// itself, because its confirmations would then be sent before the sync.
type listener struct {
	net.Listener
	connect func() (net.Conn, error)
	log     *zap.Logger
	stop    context.CancelFunc
	running sync.WaitGroup
}

func listen(address string, connect func() (net.Conn, error), log *zap.Logger) (*listener, error) {
	socket, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	l := &listener{Listener: socket, connect: connect, log: log, stop: stop}
	l.running.Go(func() { l.accept(ctx) })
	return l, nil
}

func (l *listener) accept(ctx context.Context) {
	for {
		client, err := l.Accept()
		switch {
		case err == nil:
			l.running.Go(func() { l.relay(ctx, client) })
		case errors.Is(err, net.ErrClosed):
			return
		default:
			l.log.Warn("the embedded NATS server cannot accept a connection", zap.Error(err))
			loop.Sleep(ctx, acceptRetry)
		}
	}
}

// relay copies both ways until either side ends. Each side learns of a failure as a closed connection.
func (l *listener) relay(ctx context.Context, client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	server, err := l.connect()
	if err != nil {
		return
	}
	l.running.Go(func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	})
	_, _ = io.Copy(client, server)
}

// Close ends every connection.
func (l *listener) Close() error {
	err := l.Listener.Close()
	l.stop()
	l.running.Wait()
	return err
}
