package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const root = ".."

func TestAnInstallFromAGitURLWorks(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// Commit the working tree to a temporary repository, so that uncommitted changes are tested too.
	u.expect(`git init -q --bare origin.git
		export GIT_DIR="$PWD/origin.git" GIT_WORK_TREE="$CHECKOUT"
		git add -A
		git -c user.name=test -c user.email=test@example.com commit -q -m 'As it is now'`)
	install := codeBlock(t, filepath.Join(root, "README.md"), "## Install", "sh")
	if !strings.Contains(install, "git clone REPOSITORY ") {
		t.Fatalf("the README clones something else than REPOSITORY:\n%s", install)
	}
	u.expect(strings.Replace(install, "REPOSITORY", `"file://$PWD/origin.git"`, 1))
	u.expect("mv bucketgate/README.md . && rm -rf bucketgate origin.git")
	u.followReadme("README.md")
}

// user runs shell commands as a new user would: in an empty folder, with its bin folder first on the PATH, and with
// default settings except for free ports.
type user struct {
	t   *testing.T
	dir string
	env []string
}

func newUser(t *testing.T) *user {
	t.Helper()
	checkout, err := filepath.Abs(root)
	must(t, err)
	dir := t.TempDir()
	bin := filepath.Join(dir, "bin")
	must(t, os.Mkdir(bin, 0o700))
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "BUCKETGATE_") || strings.HasPrefix(entry, "GIT_")
	})
	// CGO_CFLAGS is cleared, so that IBM's clients on this machine do not change what a release contains.
	env = append(env, "CHECKOUT="+checkout, "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"), "CGO_CFLAGS=",
		"GIT_CONFIG_GLOBAL="+os.DevNull, "BUCKETGATE_HTTP_ADDR=127.0.0.1:0", "BUCKETGATE_NATS_LISTEN=127.0.0.1:0")
	return &user{t, dir, env}
}

// expect runs a script, which must succeed and print each text.
func (u *user) expect(script string, texts ...string) {
	u.t.Helper()
	cmd := exec.CommandContext(u.t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = u.dir, u.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Fatalf("%s\n%v\n%s", script, err, output)
	}
	for _, text := range texts {
		if !strings.Contains(string(output), text) {
			u.t.Errorf("%s\ndid not print %q:\n%s", script, text, output)
		}
	}
}

// followReadme runs the demo, and then the first feed as the README gives it.
func (u *user) followReadme(name string) {
	u.t.Helper()
	u.expect("command -v bucketgate", filepath.Join(u.dir, "bin", "bucketgate"))
	u.expect("bucketgate demo", "24,022 sent = 24,006 loaded + 6 rejected + 10 repeated")

	const heading = "## Your first feed"
	readme, feeds := filepath.Join(u.dir, name), filepath.Join(u.dir, "feeds")
	must(u.t, os.Mkdir(feeds, 0o700))
	must(u.t, os.WriteFile(filepath.Join(feeds, "sales.yaml"), []byte(codeBlock(u.t, readme, heading, "yaml")), 0o600))
	u.expect(codeBlock(u.t, readme, heading, "sh"), "1 message = 1 loaded", "terminal_hours (aggregate, priority 1): 1 row")
	u.expect("bucketgate verify")
}

// codeBlock returns the first block in a language after a heading.
func codeBlock(t *testing.T, page, heading, language string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	must(t, err)
	_, section, _ := strings.Cut(string(text), "\n"+heading+"\n")
	_, rest, _ := strings.Cut(section, "```"+language+"\n")
	block, _, found := strings.Cut(rest, "```")
	if !found {
		t.Fatalf("%s has no %s block under %s", page, language, heading)
	}
	return block
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
