package servers

import (
	"context"
	"net"
	"os/exec"

	"github.com/nats-io/nats.go"
)

// NATS is a JetStream server in a process of its own.
type NATS struct {
	*Process
	address string
	command []string
	logPath string
}

// StartNATS runs program, from BuildNATS, on the store in dir. Flags, such as a cluster's, are passed on.
func StartNATS(ctx context.Context, program, dir string, flags ...string) (*NATS, error) {
	address, err := FreeAddress(ctx)
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(address)
	n := &NATS{
		address: address,
		command: append([]string{program, "--jetstream", "--store_dir", dir, "--addr", host, "--port", port}, flags...),
		logPath: dir + ".log",
	}
	if err := n.Restart(ctx); err != nil {
		return nil, err
	}
	return n, nil
}

// URL returns the address for clients.
func (n *NATS) URL() string { return "nats://" + n.address }

// Restart brings a stopped or killed server back, with its address and store.
func (n *NATS) Restart(ctx context.Context) error {
	cmd := exec.CommandContext(context.WithoutCancel(ctx), n.command[0], n.command[1:]...)
	process, err := startServer(ctx, cmd, n.logPath, func(context.Context) error {
		conn, err := nats.Connect(n.URL())
		if err == nil {
			conn.Close()
		}
		return err
	})
	if err == nil {
		n.Process = process
	}
	return err
}
