package servers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// BuildGateway builds bucketgate into dir as it is released, and returns the program's path.
func BuildGateway(ctx context.Context, dir string) (string, error) {
	return build(ctx, "github.com/bucketgate/bucketgate/cmd/bucketgate", filepath.Join(dir, "bucketgate"))
}

// BuildNATS builds the nats-server that go.mod pins into dir, and returns the program's path.
func BuildNATS(ctx context.Context, dir string) (string, error) {
	return build(ctx, "github.com/nats-io/nats-server/v2", filepath.Join(dir, "nats-server"))
}

func build(ctx context.Context, pkg, program string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", "build", "-o", program, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return program, nil
}
