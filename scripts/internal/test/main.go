// Command test runs go test in every module, with a throw-away PostgreSQL server. scripts/test builds and starts it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

const (
	postgresVariable = "BUCKETGATE_TEST_POSTGRES_URL"
	// modulesAtOnce lets the other modules run beside the end-to-end tests, which take longest.
	modulesAtOnce = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "scripts/test:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if os.Getenv(postgresVariable) != "" {
		return goTest(ctx, args)
	}
	dir, err := servers.TempDir("test")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	postgres, err := servers.StartPostgres(ctx, filepath.Join(dir, "postgres"),
		"max_connections=500", "fsync=off", "full_page_writes=off")
	if errors.Is(err, servers.ErrNoPostgres) && os.Getenv("CI") != "true" {
		defer fmt.Fprintf(os.Stderr, "\nSkipped the tests that need PostgreSQL: %v, or set %s.\n", err, postgresVariable)
		return goTest(ctx, args)
	}
	if err != nil {
		return err
	}
	defer postgres.Stop()
	return goTest(ctx, args, postgresVariable+"="+postgres.URL())
}

// goTest runs go test in each module that has some of the packages.
func goTest(ctx context.Context, args []string, env ...string) error {
	listed, err := exec.CommandContext(ctx, "scripts/modules").Output()
	if err != nil {
		return fmt.Errorf("list the modules: %w", err)
	}
	runs, flags := splitByModule(strings.Fields(string(listed)), args)
	if len(runs) > 1 {
		// Build once first. Concurrent go commands would each compile the product.
		if err := goCommand(ctx, env, "build", "./..."); err != nil {
			return err
		}
	}
	// -count=1, because Go's test cache cannot see that a program which a test builds has changed. Most tests wait for
	// servers and timers, so -parallel may exceed the number of cores.
	flags = append([]string{"-count=1", fmt.Sprint("-parallel=", min(max(runtime.NumCPU(), 5), 8))}, flags...)
	var group errgroup.Group
	group.SetLimit(modulesAtOnce)
	for _, r := range runs {
		group.Go(func() error {
			return goCommand(ctx, env, slices.Concat([]string{"test", "-C", r.module}, r.packages, flags)...)
		})
	}
	return group.Wait()
}

func goCommand(ctx context.Context, env []string, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// go test does not forward SIGINT to its test binaries, so signal the whole process group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	return cmd.Run()
}
