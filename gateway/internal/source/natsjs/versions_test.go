package natsjs

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	st "github.com/bucketgate/bucketgate/gateway/internal/source/sourcetest"
)

// serverVariable names a nats-server program for the rigs to run, in place of the server that go.mod pins.
const serverVariable = "BUCKETGATE_TEST_NATS_SERVER"

// startTestedServer starts the server of a rig, and returns its URL.
func startTestedServer(tb testing.TB) string {
	tb.Helper()
	const maxPayload = 8 << 20
	program := os.Getenv(serverVariable)
	if program == "" {
		return startServer(tb, &server.Options{MaxPayload: maxPayload}).ClientURL()
	}
	dir := tb.TempDir()
	config := filepath.Join(dir, "server.conf")
	st.Must(tb, os.WriteFile(config, fmt.Appendf(nil, "max_payload: %d", maxPayload), 0o600))
	cmd := exec.CommandContext(tb.Context(), program, "--config", config, "--jetstream", "--store_dir", dir,
		"--addr", "127.0.0.1", "--port", "-1", "--ports_file_dir", dir)
	cmd.Cancel = nil // the test's context ends before its sources are closed
	st.Must(tb, cmd.Start())
	tb.Cleanup(func() {
		st.Must(tb, cmd.Process.Kill())
		_ = cmd.Wait() // it reports the kill
	})
	var ports server.Ports
	st.Eventually(tb, "the server's port", func() bool {
		text, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("%s_%d.ports", filepath.Base(program), cmd.Process.Pid)))
		return err == nil && json.Unmarshal(text, &ports) == nil
	})
	return ports.Nats[0]
}

// serverIsBefore reports whether the rig's server is older than a release.
func (r *rig) serverIsBefore(tb testing.TB, major, minor int) bool {
	tb.Helper()
	version := make([]int, 2)
	_, err := fmt.Sscanf(r.js.Conn().ConnectedServerVersion(), "%d.%d", &version[0], &version[1])
	st.Must(tb, err)
	return slices.Compare(version, []int{major, minor}) < 0
}

// needServer skips a test of a feature that came with some release.
func (r *rig) needServer(tb testing.TB, major, minor int) {
	tb.Helper()
	if r.serverIsBefore(tb, major, minor) {
		tb.Skipf("needs NATS %d.%d", major, minor)
	}
}

func TestARealServerBefore210IsRefused(t *testing.T) {
	r := newRig(t, limits)
	if !r.serverIsBefore(t, 2, 10) {
		t.Skipf("needs a server before 2.10 in %s", serverVariable)
	}
	_, err := r.Check(t.Context(), needs(t))
	wantSetupError(t, err, "2.10")
	session, err := r.Open(t.Context(), needs(t))
	if err == nil {
		st.Must(t, session.Close())
	}
	wantSetupError(t, err, "2.10")
}
