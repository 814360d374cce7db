package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/base/loop"
)

const (
	// lockWait is how long Open waits for another command that has locked the folder and accepts no connections.
	lockWait    = 30 * time.Second
	lockRetry   = 50 * time.Millisecond
	dialTimeout = 5 * time.Second
)

// Queue connects to a folder's server, whichever process runs it.
type Queue struct {
	opts   Options
	server *Server // nil if another process runs the server
}

// Open starts the folder's server, or connects to the gateway that already runs it. A gateway sets opts.Listen, and a
// short-lived command leaves it empty.
func Open(ctx context.Context, opts Options, log *zap.Logger) (*Queue, error) {
	q := &Queue{opts: opts}
	for giveUp := time.Now().Add(lockWait); ; {
		var err error
		q.server, err = Start(opts, log)
		if err == nil {
			return q, nil
		}
		if _, locked := errors.AsType[*lockedError](err); !locked {
			return nil, err
		}
		if conn, err := q.InProcessConn(); err == nil {
			return q, conn.Close()
		}
		if time.Now().After(giveUp) || !loop.Sleep(ctx, lockRetry) {
			return nil, errors.Join(err, ctx.Err())
		}
	}
}

// Joined reports whether another process runs the server.
func (q *Queue) Joined() bool { return q.server == nil }

// Addr returns the host and port on which the server listens, or "" if it does not listen.
func (q *Queue) Addr() string {
	address, err := os.ReadFile(filepath.Join(q.opts.Dir, addressFile))
	if err != nil {
		return ""
	}
	return string(address)
}

// InProcessConn connects to the server. If another process runs it, the address is looked up each time, so a restart on
// another port is handled.
func (q *Queue) InProcessConn() (net.Conn, error) {
	if !q.Joined() {
		return q.server.InProcessConn()
	}
	address := q.Addr()
	if address == "" {
		return nil, fmt.Errorf("the gateway that served the queue in %s has stopped", q.opts.Dir)
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	return dialer.Dial("tcp", address)
}

// Close stops the server if this process runs it.
func (q *Queue) Close() error {
	if q.Joined() {
		return nil
	}
	return q.server.Close()
}
