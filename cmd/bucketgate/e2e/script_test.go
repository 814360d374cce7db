package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs testdata/script on the embedded database and queue. A script starts with the feed
// feeds/sales.yaml, and with $AWAY, an address that is taken and where nothing answers.
func TestScripts(t *testing.T) {
	t.Parallel()
	away := newRelay(t, "")
	testscript.Run(t, testscript.Params{
		Dir:  filepath.Join("testdata", "script"),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("AWAY", away.addr)
			env.Setenv("BUCKETGATE_HTTP_ADDR", "off")
			env.Setenv("BUCKETGATE_NATS_LISTEN", "127.0.0.1:0")
			feed, err := os.ReadFile(filepath.Join("testdata", "feeds", "sales.yaml"))
			feeds := filepath.Join(env.WorkDir, "feeds")
			return errors.Join(err, os.MkdirAll(feeds, 0o700), os.WriteFile(filepath.Join(feeds, "sales.yaml"), feed, 0o600))
		},
	})
}

// exits is `exits STATUS PROGRAM ARG...`: `! exec` cannot tell 1 from 2.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if failure, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(failure.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}
