package servers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// BuildGateway builds bucketgate into dir as it is released, and returns the program's path. Flags go to go build.
func BuildGateway(ctx context.Context, dir string, flags ...string) (string, error) {
	return build(ctx, "github.com/bucketgate/bucketgate/cmd/bucketgate", filepath.Join(dir, "bucketgate"), flags)
}

// BuildNATS builds the nats-server that go.mod pins into dir, and returns the program's path.
func BuildNATS(ctx context.Context, dir string, flags ...string) (string, error) {
	return build(ctx, "github.com/nats-io/nats-server/v2", filepath.Join(dir, "nats-server"), flags)
}

func build(ctx context.Context, pkg, program string, flags []string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{"build", "-o", program}, flags, []string{pkg})...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return program, nil
}
