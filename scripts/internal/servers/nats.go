package servers

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
)

// NATS is a JetStream server in a process of its own.
type NATS struct {
	*Process
	address string
	monitor string
	args    []string
	logPath string
}

// StartNATS runs program, from BuildNATS, on the store in dir. Flags, such as a cluster's, are passed on.
func StartNATS(ctx context.Context, program, dir string, flags ...string) (*NATS, error) {
	address, err := FreeAddress(ctx)
	if err != nil {
		return nil, err
	}
	monitor, err := FreeAddress(ctx)
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(address)
	_, monitorPort, _ := net.SplitHostPort(monitor)
	n := &NATS{
		address: address,
		monitor: monitor,
		args:    append([]string{"--jetstream", "--store_dir", dir, "--addr", host, "--port", port, "--http_port", monitorPort}, flags...),
		logPath: dir + ".log",
	}
	if err := n.RestartAs(ctx, program); err != nil {
		return nil, err
	}
	return n, nil
}

// StartCluster runs the servers n0, n1 and so on, with their stores in dir. They do not advertise their addresses, so a
// client that connects through a proxy cannot bypass it.
func StartCluster(ctx context.Context, program, dir string, size int) (nodes []*NATS, err error) {
	routes := make([]string, size)
	for i := range routes {
		if routes[i], err = FreeAddress(ctx); err != nil {
			return nil, err
		}
		routes[i] = "nats://" + routes[i]
	}
	for i, route := range routes {
		name := fmt.Sprint("n", i)
		node, err := StartNATS(ctx, program, filepath.Join(dir, name), "--name", name, "--no_advertise",
			"--cluster_name", "cluster", "--cluster", route, "--routes", strings.Join(routes, ","))
		if err != nil {
			for _, started := range slices.Backward(nodes) {
				started.Stop()
			}
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// Address returns the host and port for clients.
func (n *NATS) Address() string { return n.address }

// URL returns the address for clients.
func (n *NATS) URL() string { return "nats://" + n.address }

// CheckHealth returns nil once the server has caught up on every stream and consumer that it has a copy of.
func (n *NATS) CheckHealth(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.monitor+"/healthz", nil)
	if err != nil {
		return err
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	report, err := io.ReadAll(answer.Body)
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("NATS at %s is not healthy: %s", n.address, report)
	}
	return err
}

// RestartAs restarts a stopped or killed server with the same address and store. program may be another build, and env
// adds variables.
func (n *NATS) RestartAs(ctx context.Context, program string, env ...string) error {
	cmd := Command(context.WithoutCancel(ctx), env, program, n.args...)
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
