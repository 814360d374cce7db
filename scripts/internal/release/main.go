// Command release builds the archives of a release. scripts/release builds it, and starts it in the repository's root.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// A platform is GOOS/GOARCH.
type platform string

const host = platform(runtime.GOOS + "/" + runtime.GOARCH)

var platforms = []platform{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

var versionPattern = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

func main() {
	out := flag.String("out", "dist", "the folder to write to, from the repository's root")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: scripts/release [-out FOLDER] VERSION [PLATFORM...]\n\nThe platforms are %v; all by default.\n\n", platforms)
		flag.PrintDefaults()
	}
	flag.Parse()
	r, err := parse(*out, flag.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, "scripts/release:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = r.write(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "scripts/release:", err)
		os.Exit(1)
	}
}

func parse(out string, args []string) (*release, error) {
	r := &release{out: out}
	if len(args) > 0 {
		r.version, args = strings.TrimPrefix(args[0], "v"), args[1:]
	}
	if !versionPattern.MatchString(r.version) {
		return nil, fmt.Errorf("%q is no version; give one such as 1.2.3 or 1.2.3-rc.1", r.version)
	}
	for _, arg := range args {
		if !slices.Contains(platforms, platform(arg)) {
			return nil, fmt.Errorf("%q is no platform; choose from %v", arg, platforms)
		}
	}
	for _, p := range platforms {
		if len(args) == 0 || slices.Contains(args, string(p)) {
			r.platforms = append(r.platforms, p)
		}
	}
	return r, nil
}

func (p platform) split() (goos, goarch string) {
	goos, goarch, _ = strings.Cut(string(p), "/")
	return goos, goarch
}

func (p platform) isWindows() bool { return strings.HasPrefix(string(p), "windows/") }

// program returns a program's file name.
func (p platform) program(name string) string {
	if p.isWindows() {
		return name + ".exe"
	}
	return name
}
