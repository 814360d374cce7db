package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// A Gateway is a bucketgate binary with its settings, each written as NAME=value without BUCKETGATE_. A later setting
// overrides an earlier one.
type Gateway struct {
	Program  string
	Settings []string
}

// Command returns one of the gateway's commands, ready to start.
func (g Gateway) Command(ctx context.Context, args ...string) *exec.Cmd {
	var env []string
	for _, setting := range g.Settings {
		env = append(env, "BUCKETGATE_"+setting)
	}
	return Command(ctx, env, g.Program, args...)
}

// Output runs a command to its end. An error quotes what it printed.
func (g Gateway) Output(ctx context.Context, args ...string) ([]byte, error) {
	output, err := g.Command(ctx, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("bucketgate %s: %w\n%s%s", args[0], err, output, exit.Stderr)
	}
	return output, err
}

// Command returns a command that inherits the caller's environment, except BUCKETGATE_* and Go's memory settings.
func Command(ctx context.Context, env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "BUCKETGATE_") || name == "GOGC" || name == "GOMEMLIMIT"
	}), env...)
	return cmd
}
