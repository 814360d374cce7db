// Package servers starts, stops and kills the real servers that tests and harnesses run against, all on loopback.
package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	pollInterval = 10 * time.Millisecond
	startTimeout = 5 * time.Minute // long enough for crash recovery on a busy machine
	stopTimeout  = time.Minute
	logTailBytes = 2000
)

// A Process is a running program whose output goes to a log file.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
	err     error
}

// Start runs cmd in a process group of its own, so that Ctrl-C reaches only the caller, who stops things in order.
func Start(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	endWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait returns how the process ended. An error quotes the end of its log.
func (p *Process) Wait() error {
	<-p.exited
	if p.err != nil {
		return p.explain(p.err)
	}
	return nil
}

// CPU waits for the process to end and returns the processor time that it used.
func (p *Process) CPU() time.Duration {
	<-p.exited
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
}

// Memory returns the process's current and peak resident bytes, or zeros if there is no /proc. The peak from wait(2) is
// unusable, because on Linux it includes the parent's.
func (p *Process) Memory() (resident, peak int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	field := func(name string) (kibibytes int64) {
		_, rest, _ := strings.Cut(string(status), name)
		_, _ = fmt.Sscan(rest, &kibibytes)
		return kibibytes
	}
	return field("VmRSS:") << 10, field("VmHWM:") << 10
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stop asks the process to end, kills it if it does not, and returns once it is gone.
func (p *Process) Stop() { p.stopWith(syscall.SIGTERM) }

// Kill is kill -9, and returns once the process is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

func (p *Process) stopWith(signal syscall.Signal) {
	p.Signal(signal)
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
}

// Await polls until condition returns nil. It fails if the process or ctx ends first.
func (p *Process) Await(ctx context.Context, condition func() error) error {
	for {
		err := condition()
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return p.explain(fmt.Errorf("ended early (%s): %w", p.cmd.ProcessState, err))
		case <-ctx.Done():
			return p.explain(errors.Join(context.Cause(ctx), err))
		case <-time.After(pollInterval):
		}
	}
}

// startServer starts cmd and waits until answers returns nil. If that never happens, it stops the process.
func startServer(ctx context.Context, cmd *exec.Cmd, logPath string, answers func(context.Context) error) (*Process, error) {
	p, err := Start(cmd, logPath)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := p.Await(ctx, func() error { return answers(ctx) }); err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

func (p *Process) explain(err error) error {
	log, _ := os.ReadFile(p.logPath) // if the log is unreadable, report the error without it
	return fmt.Errorf("%s: %w\n%s", filepath.Base(p.cmd.Path), err, log[max(0, len(log)-logTailBytes):])
}
