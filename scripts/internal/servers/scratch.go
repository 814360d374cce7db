package servers

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync/atomic"
)

const (
	firstPort  = 12_000
	portCount  = 20_000
	portStride = 997 // keeps apart the ports of processes that start together
)

var portsTried atomic.Int64

// FreeAddress returns an unused loopback host:port that it has not returned before. The port is below the system's
// ephemeral range, so that it stays free while its server is down.
func FreeAddress(ctx context.Context) (string, error) {
	var err error
	for range portCount {
		port := firstPort + (int64(os.Getpid())*portStride+portsTried.Add(1))%portCount
		var listener net.Listener
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return listener.Addr().String(), listener.Close()
		}
	}
	return "", fmt.Errorf("find a free port: %w", err)
}

// TempDir makes a temporary folder that other users may traverse, so that PostgreSQL's user can reach a subfolder.
func TempDir(purpose string) (string, error) {
	dir, err := os.MkdirTemp("", "bucketgate-"+purpose+"-")
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o711) //nolint:gosec // others may pass through, but neither list nor write
}
