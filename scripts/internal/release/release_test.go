package main

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestArguments(t *testing.T) {
	for args, want := range map[string][]platform{
		"1.2.3": platforms,
		"v1.2.3 windows/amd64 linux/arm64 linux/arm64": {"linux/arm64", "windows/amd64"},
	} {
		if r, err := parse("dist", strings.Fields(args)); err != nil || r.version != "1.2.3" || !slices.Equal(r.platforms, want) {
			t.Errorf("%q gave %+v, error %v", args, r, err)
		}
	}
	for args, want := range map[string]string{
		"":            `"" is no version`,
		"linux/amd64": `"linux/amd64" is no version`,
		"1.2.3/..":    `"1.2.3/.." is no version`,
		"1.2.3 macos": `"macos" is no platform; choose from [linux/amd64 `,
	} {
		if _, err := parse("dist", strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave the error %v, want %s", args, err, want)
		}
	}
}

func TestWindowsGetsAZipWithAnExe(t *testing.T) {
	const windows platform = "windows/arm64"
	r := &release{version: "1.2.3", out: t.TempDir()}
	must(t, r.pack("bucketgate", windows, []file{{windows.program("bucketgate"), programMode, []byte("MZ")}}))
	archive, err := zip.OpenReader(filepath.Join(r.out, "bucketgate_1.2.3_windows_arm64.zip"))
	must(t, err)
	defer archive.Close()
	if content, err := fs.ReadFile(archive, "bucketgate_1.2.3_windows_arm64/bucketgate.exe"); string(content) != "MZ" {
		t.Errorf("unpacked %q, error %v", content, err)
	}
}

func TestBothOfIBMsClientsMustBeThere(t *testing.T) {
	mq, db2 := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(mq, "cmqc.h"), nil, 0o600))
	must(t, os.WriteFile(filepath.Join(db2, "sqlcli1.h"), nil, 0o600))
	for flags, want := range map[string]string{
		"":                          "cmqc.h sqlcli1.h",
		"-O2 -I" + mq:               "sqlcli1.h",
		"-I" + mq + " -g -I " + db2: "",
	} {
		if got := strings.Join(missingIBMHeaders(flags), " "); got != want {
			t.Errorf("with %q, %q are missing, want %q", flags, got, want)
		}
	}
}

// The linker ignores a variable that does not exist, and only the archives' is tried by a test.
func TestTheImagesSetTheVersionAsTheArchivesDo(t *testing.T) {
	dockerfile, err := os.ReadFile(filepath.Join(root, "deploy", "Dockerfile"))
	must(t, err)
	builds, versioned := strings.Count(string(dockerfile), "go build "), strings.Count(string(dockerfile), "-X "+versionVariable+"=")
	if builds == 0 || versioned != builds {
		t.Errorf("%d of %d builds set %s", versioned, builds, versionVariable)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
