package deploy_test

import (
	"archive/zip"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const (
	release = `"$CHECKOUT/scripts/release" -out "$PWD/dist" `
	host    = runtime.GOOS + "_" + runtime.GOARCH
)

func TestAReleaseWorksOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	needProgram(t, "goreleaser", "../bin/goreleaser", "micromamba")
	builder := newUser(t)
	builder.expect(release+"v1.2.3-rc.1 "+runtime.GOOS+"/"+runtime.GOARCH, "Left out bucketgate-ibm")
	const name = "bucketgate_1.2.3-rc.1_" + host
	builder.expect("cd dist && shasum -a 256 -c SHA256SUMS", name+".tar.gz: OK")
	built := filepath.Join(builder.dir, "dist", name)

	t.Run("archive", func(t *testing.T) {
		t.Parallel()
		u := newUser(t)
		u.expect("tar -xzf '" + built + ".tar.gz' && mv " + name + " unpacked && ln -s ../unpacked/bucketgate bin/")
		u.expect("cd unpacked && ls completions/_bucketgate completions/bucketgate.fish completions/bucketgate.ps1 " +
			"deploy/systemd/bucketgate.service deploy/kubernetes/deployment.yaml deploy/prometheus/rules.yaml")
		u.expect(`bash -c '. unpacked/completions/bucketgate.bash && complete -p bucketgate'`, "__start_bucketgate")
		u.followReadme("unpacked/README.md")
		u.tryInstalled("unpacked")
	})
	for format, unpack := range map[string]struct{ program, script string }{
		"deb": {"dpkg-deb", `dpkg-deb -x "$PACKAGE" .`},
		"rpm": {"bsdtar", `bsdtar -xf "$PACKAGE" --no-same-owner`},
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			if runtime.GOOS != "linux" {
				t.Skip("the packages are for Linux")
			}
			needProgram(t, unpack.program)
			u := newUser(t)
			u.env = append(u.env, "PACKAGE="+built+"."+format)
			u.expect(unpack.script + " && ln -s ../usr/bin/bucketgate bin/")
			u.expect(`cmp usr/lib/systemd/system/bucketgate.service "$CHECKOUT/deploy/systemd/bucketgate.service"`)
			u.expect("ls -d etc/bucketgate/feeds var/lib/bucketgate usr/share/bash-completion/completions/bucketgate")
			u.tryInstalled("usr/share/doc/bucketgate")
		})
	}
}

// tryInstalled checks the version and the manual in a folder, and runs one of its example feeds.
func (u *user) tryInstalled(folder string) {
	u.t.Helper()
	u.expect("bucketgate version", "bucketgate 1.2.3-rc.1 (")
	u.expect("diff -r -x '*.go' -x '.*' " + folder + `/docs "$CHECKOUT/docs"`)
	// The first line of an example feed is a comment with a sample message.
	u.expect("export BUCKETGATE_FEEDS="+folder+`/examples/rides.yaml
		sed -n '1s/^# //p' $BUCKETGATE_FEEDS | bucketgate publish rides -
		bucketgate run --drain
		bucketgate status
		bucketgate verify`, "1 message = 1 loaded")
}

// compilerStandIn is a go command that compiles nothing. Each program that it builds prints its platform.
const compilerStandIn = `#!/bin/sh
[ "$1" = build ] || exec "$REAL_GO" "$@"
while [ "$1" != -o ]; do shift; done
printf '#!/bin/sh\necho %s\n' "${GOOS:-}_${GOARCH:-}" >"$2"
chmod +x "$2"
`

// Compiling for six platforms takes minutes, and bucketgate-ibm needs IBM's clients. So this tests only the packing.
// It is not parallel, so that on a fresh machine only one test fetches GoReleaser.
func TestAFullReleaseHasEveryPlatform(t *testing.T) {
	needProgram(t, "goreleaser", "../bin/goreleaser", "micromamba")
	u := newUser(t)
	realGo, err := exec.LookPath("go")
	must(t, err)
	u.env = append(u.env, "REAL_GO="+realGo, "STAND_IN="+compilerStandIn)
	u.expect(`printf %s "$STAND_IN" >bin/go && chmod +x bin/go
		mkdir mq db2 && touch mq/cmqc.h db2/sqlcli1.h`)

	u.expect(`CGO_CFLAGS="-O2 -I$PWD/mq" `+release+"1.2.3 "+runtime.GOOS+"/"+runtime.GOARCH+" && rm -r dist",
		"Left out bucketgate-ibm: CGO_CFLAGS names no folder with sqlcli1.h")
	u.expect(`CGO_CFLAGS="-I$PWD/mq -g -I $PWD/db2" ` + release + "1.2.3")

	const ibm = "bucketgate-ibm_1.2.3_" + host
	want := []string{"SHA256SUMS", ibm + ".tar.gz"}
	for _, pattern := range []string{"darwin_*.tar.gz", "linux_*.tar.gz", "linux_*.deb", "linux_*.rpm", "windows_*.zip"} {
		for _, arch := range []string{"amd64", "arm64"} {
			want = append(want, "bucketgate_1.2.3_"+strings.Replace(pattern, "*", arch, 1))
		}
	}
	slices.Sort(want)
	got, err := fs.Glob(os.DirFS(filepath.Join(u.dir, "dist")), "*")
	must(t, err)
	if !slices.Equal(got, want) {
		t.Fatalf("the release has\n%q, want\n%q", got, want)
	}

	u.expect("tar -xzf dist/"+ibm+".tar.gz && cd "+ibm+" && ls README.md bucketgate && ./bucketgate-ibm", host)
	archive, err := zip.OpenReader(filepath.Join(u.dir, "dist", "bucketgate_1.2.3_windows_arm64.zip"))
	must(t, err)
	defer archive.Close()
	program, err := fs.ReadFile(archive, "bucketgate_1.2.3_windows_arm64/bucketgate.exe")
	must(t, err)
	if !strings.Contains(string(program), "windows_arm64") {
		t.Errorf("the archive for Windows has the program %q", program)
	}
}

func TestTheReleaseScriptRefusesBadArguments(t *testing.T) {
	u := newUser(t)
	for args, want := range map[string]string{
		"":            `"" is no version`,
		"linux/amd64": `"linux/amd64" is no version`,
		"1.2.3/..":    `"1.2.3/.." is no version`,
		"1.2.3 macos": `"macos" is no platform; choose from linux/amd64 `,
	} {
		u.expect(release+args+` || echo "exit status $?"`, want, "exit status 2")
	}
}

// The linker silently ignores -X for an unknown variable. The release test shows that GoReleaser names the right one,
// so the Dockerfile must name the same.
func TestTheImagesSetTheVersionAsAReleaseDoes(t *testing.T) {
	_, flags, _ := strings.Cut(read(t, "../.goreleaser.yaml"), " -X ")
	variable, _, _ := strings.Cut(flags, "=")
	dockerfile := read(t, "Dockerfile")
	builds, versioned := strings.Count(dockerfile, "go build "), strings.Count(dockerfile, "-X "+variable+"=")
	if builds == 0 || versioned != builds {
		t.Errorf("%d of %d builds set %s", versioned, builds, variable)
	}
}

// needProgram skips a test unless one of the programs is installed. In CI it fails the test instead.
func needProgram(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err == nil {
			return
		}
	}
	skipOutsideCI(t, strings.Join(names, " or "))
}

func skipOutsideCI(t *testing.T, needed string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI needs %s", needed)
	}
	t.Skipf("needs %s", needed)
}
