package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheUnitPassesSystemdAnalyze(t *testing.T) {
	needProgram(t, "systemd-analyze")
	unit := read(t, "systemd/bucketgate.service")
	if findings := verifyUnit(t, unit); findings != "" {
		t.Error(findings)
	}
	if findings := verifyUnit(t, strings.Replace(unit, "ProtectSystem", "ProtectSistem", 1)); !strings.Contains(findings, "ProtectSistem") {
		t.Errorf("a misspelt key gave %q", findings)
	}
	if !strings.Contains(unit, "\nExecReload=/bin/kill -HUP $MAINPID\n") {
		t.Error("a reload sends no SIGHUP")
	}
}

// verifyUnit returns the output of systemd-analyze, which reports an unknown key as a warning and still exits 0.
func verifyUnit(t *testing.T, unit string) string {
	t.Helper()
	// systemd-analyze requires the program in ExecStart to exist.
	unit = strings.Replace(unit, "ExecStart=bucketgate ", "ExecStart=true ", 1)
	path := filepath.Join(t.TempDir(), "bucketgate.service")
	if err := os.WriteFile(path, []byte(unit), 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := exec.CommandContext(t.Context(), "systemd-analyze", "verify", "--recursive-errors=no", path).CombinedOutput()
	if err != nil {
		return err.Error() + "\n" + string(output)
	}
	return string(output)
}
