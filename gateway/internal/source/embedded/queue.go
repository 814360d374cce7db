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
	// lockWait is how long a command that has the folder, and does not listen, is waited for.
	lockWait    = 30 * time.Second
	lockRetry   = 50 * time.Millisecond
	dialTimeout = 5 * time.Second
)

// Queue connects to a folder's server, whichever process runs it.
type Queue struct {
	opts   Options
	server *Server // nil if it is another process's
}

// Open starts the folder's server, or joins the gateway that already runs it.
// A gateway passes its Listen address, and a short command none.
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

// Addr is the host and port that the server listens on now, or empty.
func (q *Queue) Addr() string {
	address, err := os.ReadFile(filepath.Join(q.opts.Dir, addressFile))
	if err != nil {
		return ""
	}
	return string(address)
}

// InProcessConn connects to the server. It looks up another process's address each time, and so follows a restart.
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
