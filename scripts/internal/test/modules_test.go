package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestPackagesGoToTheirModules(t *testing.T) {
	modules := []string{"cmd/bucketgate/e2e", ".", "scripts"}
	const all = "[{cmd/bucketgate/e2e [./...]} {. [./...]} {scripts [./...]}]"
	for args, want := range map[string]string{
		"":                                    all + " []",
		"./... -v":                            all + " [-v]",
		"-run A/b ./sink/... ./schema/":       "[{. [./sink/... ./schema]}] [-run A/b]",
		"./cmd/...":                           "[{cmd/bucketgate/e2e [./...]} {. [./cmd/...]}] []",
		"./cmd/bucketgate/e2e -update":        "[{cmd/bucketgate/e2e [./.]}] [-update]",
		"./scripts/... ./scriptsmore":         "[{. [./scriptsmore]} {scripts [./...]}] []",
		rootModule + "/scripts/internal/test": "[{scripts [./internal/test]}] []",
	} {
		runs, flags := splitByModule(modules, strings.Fields(args))
		if got := fmt.Sprint(runs, flags); got != want {
			t.Errorf("%q gives %s, want %s", args, got, want)
		}
	}
}
