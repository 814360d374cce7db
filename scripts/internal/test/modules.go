package main

import (
	"path"
	"slices"
	"strings"
)

const rootModule = "github.com/bucketgate/bucketgate"

// A moduleRun is one call of go test: a module's folder, and packages named from there.
type moduleRun struct {
	module   string
	packages []string
}

// splitByModule groups the packages in go test's arguments by module, since go test does not enter a nested module. It
// returns the other arguments as flags. With no package, it selects all.
func splitByModule(modules, args []string) (runs []moduleRun, flags []string) {
	var patterns []string
	for _, arg := range args {
		if strings.HasPrefix(arg, "./") || strings.HasPrefix(arg, rootModule+"/") {
			patterns = append(patterns, path.Clean(strings.TrimPrefix(arg, rootModule+"/")))
		} else {
			flags = append(flags, arg)
		}
	}
	if len(patterns) == 0 {
		patterns = []string{"..."}
	}
	for _, module := range modules {
		run := moduleRun{module: module}
		for _, pattern := range patterns {
			switch {
			case moduleOf(modules, pattern) == module:
				run.packages = append(run.packages, "./"+path.Clean(strings.TrimPrefix(pattern+"/", module+"/")))
			case path.Base(pattern) == "..." && contains(path.Dir(pattern), module):
				run.packages = append(run.packages, "./...")
			}
		}
		if len(run.packages) > 0 {
			runs = append(runs, run)
		}
	}
	return runs, flags
}

// moduleOf returns the module that a path lies in. Only the root module has others inside it.
func moduleOf(modules []string, name string) string {
	i := slices.IndexFunc(modules, func(module string) bool { return module != "." && contains(module, name) })
	if i < 0 {
		return "."
	}
	return modules[i]
}

func contains(folder, name string) bool {
	return folder == "." || strings.HasPrefix(name+"/", folder+"/")
}
