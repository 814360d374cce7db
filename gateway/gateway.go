// Package gateway is the running program. A binary hands Main the drivers that it was built with.
package gateway

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/bucketgate/bucketgate/gateway/internal/cli"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/sink"
)

// Drivers are what a binary can connect to, beside NATS.
type Drivers struct {
	Databases []sink.Database
	MQ        mq.Dialer // nil in a binary without IBM's client
}

// Main runs the command line and returns the exit status. The first SIGTERM or SIGINT asks the command to
// finish what it holds; a second ends the process, which loses nothing, as the queue keeps what is not acknowledged.
func Main(drivers Drivers) int {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	go func() {
		<-signals
		stop()
		<-signals
		fmt.Fprintln(os.Stderr, "bucketgate: stopped at once by a second signal")
		os.Exit(cli.ExitFailure)
	}()
	program := cli.Program{Databases: drivers.Databases, MQ: drivers.MQ, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	return program.Run(ctx, os.Args[1:])
}
