// Package gateway is the running program. A binary hands Main the drivers that it was built with.
package gateway

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/bucketgate/bucketgate/gateway/internal/cli"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/sink"
)

// stopLimit ends a shutdown that hangs, with a message, before Docker kills the process at ten seconds.
// IBM's clients cannot be interrupted, so no context can do it.
const stopLimit = 9 * time.Second

// echoTime is how long a repeated signal counts as the first: timeout(1) signals a process, and then its group.
const echoTime = 200 * time.Millisecond

// Drivers are what a binary can connect to, beside NATS.
type Drivers struct {
	Databases []sink.Database
	MQ        mq.Dialer // nil in a binary without IBM's client
}

// Main runs the command line and returns the exit status, with which the caller must exit.
func Main(drivers Drivers) int {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	program := cli.Program{Databases: drivers.Databases, MQ: drivers.MQ, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	return supervise(signals, os.Stderr, func(ctx context.Context) int { return program.Run(ctx, os.Args[1:]) })
}

// supervise asks a command to finish its work at the first signal, and abandons it at a second or at stopLimit.
// That loses nothing, as the queue keeps what is not acknowledged.
func supervise(signals <-chan os.Signal, stderr io.Writer, command func(context.Context) int) int {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	exited := make(chan int, 1)
	go func() { exited <- command(ctx) }()
	select {
	case status := <-exited:
		return status
	case <-signals:
		stop()
	}
	for asked, limit := time.Now(), time.After(stopLimit); ; {
		select {
		case status := <-exited:
			return status
		case <-signals:
			if time.Since(asked) < echoTime {
				continue
			}
			fmt.Fprintln(stderr, "bucketgate: stopped at once by a second signal")
		case <-limit:
			fmt.Fprintf(stderr, "bucketgate: stopped after %s without an answer from the database or the queue; unacknowledged messages stay queued\n",
				stopLimit)
		}
		return cli.ExitFailure
	}
}
