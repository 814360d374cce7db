package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

// A gateway is one member of a site. Only the fault that has claimed it may touch it.
type gateway struct {
	servers.Gateway
	name            string // also its application_name in PostgreSQL
	logPath         string
	database, queue *wire // nil on SQLite
	fail            func(error)

	process *servers.Process
	doomed  *atomic.Bool // we are ending the process, so its exit is no failure
	// After a set-back, a gateway may rightly be refused and exit before it has loaded anything.
	mayBeRefused, refused atomic.Bool
}

// refusedCopy is what a gateway prints last when it exits because its database has been set back.
var refusedCopy = regexp.MustCompile(`(?m)^bucketgate: .* is a copy or has been set back`)

func gatewayName(member int) string { return fmt.Sprint("gateway", member) }

// start runs the gateway. If the gateway exits by itself, the whole run fails, unless mayBeRefused is set and it was
// refused.
func (g *gateway) start(ctx context.Context, env ...string) error {
	cmd := g.Command(context.WithoutCancel(ctx), "run")
	cmd.Env = append(cmd.Env, env...)
	log := tailOf(g.logPath)
	process, err := servers.Start(cmd, g.logPath)
	if err != nil {
		return err
	}
	doomed := new(atomic.Bool)
	g.process, g.doomed = process, doomed
	go func() {
		err := process.Wait()
		switch {
		case doomed.Load():
		case g.mayBeRefused.Load() && refusedCopy.Match(log.read()):
			g.refused.Store(true)
		default:
			g.fail(errors.Join(fmt.Errorf("%s ended by itself", g.name), err))
		}
	}()
	return nil
}

func (g *gateway) kill() {
	g.doomed.Store(true)
	g.process.Kill()
}

// stop fails unless the gateway exits with 0.
func (g *gateway) stop() error {
	g.doomed.Store(true)
	g.process.Stop()
	return g.process.Wait()
}

func (g *gateway) freeze() { g.process.Signal(syscall.SIGSTOP) }
func (g *gateway) thaw()   { g.process.Signal(syscall.SIGCONT) }

func (g *gateway) checkFrozen(ctx context.Context) error {
	state, err := exec.CommandContext(ctx, "ps", "-o", "stat=", "-p", strconv.Itoa(g.process.Pid())).Output()
	if err == nil && !strings.Contains(string(state), "T") {
		return fmt.Errorf("%s is in the state %s", g.name, state)
	}
	return err
}
