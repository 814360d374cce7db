package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const module = "github.com/bucketgate/bucketgate"

// A patch changes a copy of a source file, which go build -overlay then reads in place of the original. So the product
// needs no code for this harness.
type patch struct{ pkg, old, new string }

// A sabotage is a deliberate bug, with the faults that are sure to expose it on a work queue. On other streams a
// cumulative acknowledgement can hide the bug: it never goes beyond the ledger, and any gateway sends it for what
// another has committed.
type sabotage struct {
	patches []patch
	faults  string
}

var sabotages = map[string]sabotage{
	"receipts": {
		faults: "kill-after-commit,lost-commit",
		patches: []patch{
			returnEarly(module+"/sink/load", "func (l *Ledger) Contains(ctx context.Context, r bucketer.Receipt) bool {", "false"),
			returnEarly(module+"/sink/load", "func (w *writer) dropCommitted(ctx context.Context, r sqldb.Runner) (changed bool, err error) {", "false, nil"),
		},
	},
	"early-ack": {
		faults: "kill-in-copy",
		patches: []patch{{
			pkg: module + "/gateway/internal/load/loader",
			old: "if err := s.ledger.Commit(ctx, f.load, before.awaitCommit); err != nil {",
			new: "if err := batch.Ack(ctx); err != nil { return err }\n" +
				"if err := s.ledger.Commit(ctx, f.load, before.awaitCommit); err != nil {",
		}},
	},
}

func returnEarly(pkg, signature, values string) patch {
	return patch{pkg, signature, signature + "\nreturn " + values}
}

// overlay writes patched copies into dir, and returns the flag that has go build use them.
func overlay(ctx context.Context, dir string, patches []patch) (flag string, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	copies := map[string]string{}
	for i, p := range patches {
		original, err := p.find(ctx)
		if err != nil {
			return "", err
		}
		from, patched := copies[original]
		if !patched {
			from, copies[original] = original, filepath.Join(dir, fmt.Sprint(i, "-", filepath.Base(original)))
		}
		text, err := os.ReadFile(from)
		if err != nil {
			return "", err
		}
		if err := os.WriteFile(copies[original], []byte(strings.Replace(string(text), p.old, p.new, 1)), 0o600); err != nil {
			return "", err
		}
	}
	index, err := json.Marshal(map[string]any{"Replace": copies})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return "-overlay=" + path, os.WriteFile(path, index, 0o600)
}

// find returns the file that the patch applies to. Its text must occur in the package exactly once.
func (p patch) find(ctx context.Context) (string, error) {
	files, err := exec.CommandContext(ctx, "go", "list", "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, p.pkg).Output()
	if err != nil {
		return "", fmt.Errorf("list the files of %s: %w", p.pkg, err)
	}
	var places []string
	for file := range strings.SplitSeq(strings.TrimSpace(string(files)), "\n") {
		text, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		for range strings.Count(string(text), p.old) {
			places = append(places, file)
		}
	}
	if len(places) != 1 {
		return "", fmt.Errorf("a patch no longer applies: %s has %q %d times, not once; mend scripts/internal/chaos/overlay.go", p.pkg, p.old, len(places))
	}
	return places[0], nil
}
