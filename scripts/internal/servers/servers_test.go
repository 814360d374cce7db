package servers

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPostgresKeepsACommitThroughAKill(t *testing.T) {
	ctx := t.Context()
	dir, err := TempDir("test")
	must(t, err)
	defer os.RemoveAll(dir)
	server, err := StartPostgres(ctx, filepath.Join(dir, "postgres"), "fsync=off")
	if errors.Is(err, ErrNoPostgres) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	must(t, err)
	defer server.Stop()

	before, err := pgx.Connect(ctx, server.URL())
	must(t, err)
	defer before.Close(ctx)
	_, err = before.Exec(ctx, "CREATE TABLE kept AS SELECT 7 AS n")
	must(t, err)
	must(t, server.Kill(ctx))
	if before.Ping(ctx) == nil {
		t.Error("a connection outlived the kill")
	}

	must(t, server.Restart(ctx))
	after, err := pgx.Connect(ctx, server.URL())
	must(t, err)
	defer after.Close(ctx)
	var n int
	if err := after.QueryRow(ctx, "SELECT n FROM kept").Scan(&n); err != nil || n != 7 {
		t.Errorf("n = %d, error %v", n, err)
	}
}

func TestAwaitQuotesAProcessThatEnds(t *testing.T) {
	p, err := Start(exec.CommandContext(t.Context(), "sh", "-c", "echo last words; exit 3"), filepath.Join(t.TempDir(), "log"))
	must(t, err)
	err = p.Await(t.Context(), func() error { return errors.New("not yet") })
	if err == nil || !strings.Contains(err.Error(), "last words") || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("error = %v", err)
	}
}
