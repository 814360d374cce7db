package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	versionVariable = "github.com/bucketgate/bucketgate/gateway/internal/cli.version"
	checksumsFile   = "SHA256SUMS"
)

// shipped says which of the repository's files go into which folder of an archive.
// The patterns are narrow, so that no local secret is packed.
var shipped = []struct{ pattern, folder string }{
	{"README.md", "."},
	{"docs/*.md", "docs"},
	{"docs/feeds/*.md", "docs/feeds"},
	{"docs/operating/*.md", "docs/operating"},
	{"docs/*.json", "docs"},
	{"docs/*.png", "docs"},
	{"docs/charts/*.svg", "docs/charts"},
	{"deploy/*/feeds/*.yaml", "examples"},
	{"deploy/kubernetes/*.yaml", "deploy/kubernetes"},
	{"deploy/prometheus/rules.yaml", "deploy/prometheus"},
	{"deploy/systemd/*.service", "deploy/systemd"},
}

// completions are named as each shell looks for them.
var completions = []struct{ shell, name string }{
	{"bash", "bucketgate.bash"},
	{"fish", "bucketgate.fish"},
	{"powershell", "bucketgate.ps1"},
	{"zsh", "_bucketgate"},
}

type release struct {
	version   string
	platforms []platform
	out       string
	work      string // a temporary folder
	checksums strings.Builder
}

func (r *release) write(ctx context.Context) (err error) {
	if err := os.MkdirAll(r.out, 0o750); err != nil {
		return err
	}
	if r.work, err = os.MkdirTemp("", "bucketgate-release-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.work)

	// Whatever the platforms, only the host's program can print the completions.
	native, err := r.build(ctx, "bucketgate", host, "CGO_ENABLED=0")
	if err != nil {
		return err
	}
	common, err := commonFiles(ctx, r.built(native.name, host))
	if err != nil {
		return err
	}
	for _, p := range r.platforms {
		program := native
		if p != host {
			if program, err = r.build(ctx, "bucketgate", p, "CGO_ENABLED=0"); err != nil {
				return err
			}
		}
		if err := r.pack("bucketgate", p, append(slices.Clip(common), program)); err != nil {
			return err
		}
	}
	if err := r.addIBM(ctx, append(common, native)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.out, checksumsFile), []byte(r.checksums.String()), textMode)
}

// addIBM packs the host's files once more, with bucketgate-ibm. That needs cgo, so it cannot be built for other platforms.
func (r *release) addIBM(ctx context.Context, files []file) error {
	if !slices.Contains(r.platforms, host) {
		return nil
	}
	if missing := missingIBMHeaders(os.Getenv("CGO_CFLAGS")); len(missing) > 0 {
		fmt.Fprintf(os.Stderr, "Left out bucketgate-ibm: CGO_CFLAGS names no folder with %s; see docs/operating/deploy.md.\n", strings.Join(missing, " or "))
		return nil
	}
	program, err := r.build(ctx, "bucketgate-ibm", host, "CGO_ENABLED=1")
	if err != nil {
		return err
	}
	return r.pack("bucketgate-ibm", host, append(files, program))
}

// missingIBMHeaders looks for a header of the MQ and of the Db2 client in the folders that a C compiler's flags name.
func missingIBMHeaders(flags string) []string {
	return slices.DeleteFunc([]string{"cmqc.h", "sqlcli1.h"}, func(header string) bool {
		return slices.ContainsFunc(strings.Fields(flags), func(flag string) bool {
			_, err := os.Stat(filepath.Join(strings.TrimPrefix(flag, "-I"), header))
			return err == nil
		})
	})
}

// build compiles a program under cmd. It leaves -trimpath to GOFLAGS, since that compiles every dependency anew.
func (r *release) build(ctx context.Context, command string, p platform, cgo string) (file, error) {
	name := p.program(command)
	goos, goarch := p.split()
	cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w -X "+versionVariable+"="+r.version, "-o", r.built(name, p), ".")
	cmd.Dir, cmd.Stderr = filepath.Join("cmd", command), os.Stderr
	cmd.Env = append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, cgo)
	if err := cmd.Run(); err != nil {
		return file{}, fmt.Errorf("build %s for %s: %w", command, p, err)
	}
	content, err := os.ReadFile(r.built(name, p))
	return file{name, programMode, content}, err
}

func (r *release) built(name string, p platform) string {
	return filepath.Join(r.work, string(p), name)
}

// commonFiles returns what every archive holds beside its programs.
func commonFiles(ctx context.Context, program string) (files []file, err error) {
	for _, s := range shipped {
		paths, err := filepath.Glob(s.pattern)
		if err != nil || len(paths) == 0 {
			return nil, fmt.Errorf("no file matches %s", s.pattern)
		}
		for _, path := range paths {
			content, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			files = append(files, file{s.folder + "/" + filepath.Base(path), textMode, content})
		}
	}
	for _, c := range completions {
		script, err := exec.CommandContext(ctx, program, "completion", c.shell).Output()
		if err != nil {
			return nil, fmt.Errorf("print the completions for %s: %w", c.shell, err)
		}
		files = append(files, file{"completions/" + c.name, textMode, script})
	}
	return files, nil
}

// pack writes an archive, which unpacks into a folder of its own name, and notes its checksum.
func (r *release) pack(product string, p platform, files []file) error {
	goos, goarch := p.split()
	folder := strings.Join([]string{product, r.version, goos, goarch}, "_")
	name, archive := folder+".tar.gz", tarball
	if p.isWindows() {
		name, archive = folder+".zip", zipped
	}
	content, err := archive(folder, files)
	if err != nil {
		return fmt.Errorf("pack %s: %w", name, err)
	}
	path := filepath.Join(r.out, name)
	if err := os.WriteFile(path, content, textMode); err != nil {
		return err
	}
	fmt.Fprintf(&r.checksums, "%x  %s\n", sha256.Sum256(content), name)
	fmt.Println(path)
	return nil
}
