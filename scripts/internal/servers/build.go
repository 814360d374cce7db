package servers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	productModule = "github.com/bucketgate/bucketgate"
	natsModule    = "github.com/nats-io/nats-server/v2"
)

// BuildGateway builds bucketgate into dir as it is released, and returns the program's path. Flags go to go build.
func BuildGateway(ctx context.Context, dir string, flags ...string) (string, error) {
	program := filepath.Join(dir, "bucketgate")
	return program, build(ctx, "./cmd/bucketgate", append([]string{"build", "-o", program}, flags...))
}

// BuildNATS builds the nats-server that go.mod pins into dir, and returns the program's path.
func BuildNATS(ctx context.Context, dir string, flags ...string) (string, error) {
	program := filepath.Join(dir, "nats-server")
	return program, build(ctx, natsModule, append([]string{"build", "-o", program}, flags...))
}

// InstallNATS is BuildNATS for another release, such as 2.10.29. The folder's path must be absolute.
func InstallNATS(ctx context.Context, version, dir string, flags ...string) (string, error) {
	return filepath.Join(dir, "nats-server"), build(ctx, natsModule+"@v"+version, append([]string{"install"}, flags...), "GOBIN="+dir)
}

// build runs the go command in the product's folder, so that the product's go.mod decides the versions.
func build(ctx context.Context, pkg string, args []string, env ...string) error {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", productModule).Output()
	if err != nil {
		return fmt.Errorf("find the folder of %s: %w", productModule, err)
	}
	cmd := exec.CommandContext(ctx, "go", append(args, pkg)...)
	cmd.Dir = strings.TrimSpace(string(root))
	cmd.Env = slices.Concat(os.Environ(), env, []string{"CGO_ENABLED=0"})
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return nil
}
