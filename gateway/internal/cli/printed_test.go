package cli

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bucketgate/bucketgate/docs"
)

// filled replaces each value that the program inserts into a message. It is valid both as a name and as a number.
const filled = "1"

var (
	// blank matches a place for such a value: a fmt verb, a JavaScript template expression, or {feed}.
	blank       = regexp.MustCompile(`%(\[\d\])?[a-z]|\$\{[^}]*\}|\{feed\}`)
	backquoted  = regexp.MustCompile("`([^`\n]+)`")
	shellWords  = regexp.MustCompile(`"[^"]*"|\S+`)
	placeholder = regexp.MustCompile(`^([A-Z]+(\.\.\.)?|<.*>|\.\.\.|…)$`)
)

// The test reads the messages from the source code, so it covers new ones automatically.
func TestEveryCommandThatIsPrintedRunsAsPrinted(t *testing.T) {
	var names []string
	for _, cmd := range (Program{}).root().Commands() {
		names = append(names, cmd.Name())
	}
	bare := regexp.MustCompile(`[a-z,;:] bucketgate (` + strings.Join(names, "|") + `)\b`)
	found := 0
	for place, text := range productTexts(t) {
		text = blank.ReplaceAllString(text, filled)
		text = strings.ReplaceAll(text, "--day "+filled, "--day 2026-03-01")
		if command := bare.FindString(backquoted.ReplaceAllString(text, "")); command != "" && !strings.HasPrefix(text, "  ") {
			t.Errorf("%s: put the command in backquotes, at %q", place, command)
		}
		for _, match := range backquoted.FindAllStringSubmatch(text, -1) {
			switch words := shellWords.FindAllString(match[1], -1); {
			case len(words) > 1 && words[0] == "bucketgate":
				found++
				if err := errors.Join(noPlaceholder(words), understood(words[1:])); err != nil {
					t.Errorf("%s: %s: %v", place, match[0], err)
				}
			case len(words) > 1 && slices.Contains(names, words[0]):
				t.Errorf("%s: %s does not begin with bucketgate", place, match[0])
			}
		}
	}
	if found < 40 {
		t.Errorf("found only %d commands", found)
	}
}

func TestEveryExampleInTheHelpIsUnderstood(t *testing.T) {
	example := regexp.MustCompile(`\bbucketgate ([^|>#\n]+)`)
	for commands := []*cobra.Command{Program{}.root()}; len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		for _, match := range example.FindAllStringSubmatch(commands[0].Example, -1) {
			if err := understood(shellWords.FindAllString(match[1], -1)); err != nil {
				t.Errorf("%s: %v", match[0], err)
			}
		}
	}
}

func noPlaceholder(words []string) error {
	if i := slices.IndexFunc(words, placeholder.MatchString); i >= 0 {
		return fmt.Errorf("%s is a placeholder; give the real value, or point to --help", words[i])
	}
	return nil
}

// understood parses and validates a command line as Run does, without running the command.
func understood(args []string) error {
	cmd, rest, err := Program{}.root().Find(args)
	if err != nil {
		return err
	}
	switch err := cmd.ParseFlags(rest); {
	case errors.Is(err, pflag.ErrHelp):
		return nil
	case err != nil:
		return err
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

// productTexts returns the strings in the Go code, the lines of the status page's scripts, and the runbook. The keys
// say where each text is.
func productTexts(t *testing.T) map[string]string {
	t.Helper()
	_, runbook, _ := strings.Cut(docs.Operating, "\n## Runbook\n")
	texts := map[string]string{"the runbook": strings.ReplaceAll(runbook, " FEED", " "+filled)}
	repository := os.DirFS("../../..")
	for _, folder := range []string{"schema", "bucketer", "sink", "gateway", "cmd"} {
		err := fs.WalkDir(repository, folder, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && (strings.HasSuffix(name, "test") || entry.Name() == "testdata"):
				return fs.SkipDir
			case path.Ext(name) == ".js":
				return addScriptLines(texts, repository, name)
			case path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go"):
				return addGoStrings(texts, repository, name)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return texts
}

// addScriptLines adds each line of a JavaScript file. In a line with escaped backquotes, the unescaped ones only
// delimit a template, so they are removed.
func addScriptLines(texts map[string]string, files fs.FS, name string) error {
	code, err := fs.ReadFile(files, name)
	for i, line := range strings.Split(string(code), "\n") {
		if strings.Contains(line, "\\`") {
			line = strings.NewReplacer("\\`", "`", "`", "").Replace(line)
		}
		texts[fmt.Sprintf("%s:%d", name, i+1)] = line
	}
	return err
}

func addGoStrings(texts map[string]string, files fs.FS, name string) error {
	code, err := fs.ReadFile(files, name)
	if err != nil {
		return err
	}
	places := token.NewFileSet()
	file, err := parser.ParseFile(places, name, code, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	inSum := map[ast.Node]bool{}
	for node := range ast.Preorder(file) {
		if sum, ok := node.(*ast.BinaryExpr); ok && sum.Op == token.ADD {
			inSum[sum.X], inSum[sum.Y] = true, true
		}
		if expr, ok := node.(ast.Expr); ok && !inSum[node] && textOf(expr) != filled {
			texts[places.Position(expr.Pos()).String()] = textOf(expr)
		}
	}
	return nil
}

// textOf evaluates a concatenation of string literals, with filled in place of any other operand.
func textOf(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.BasicLit:
		if text, err := strconv.Unquote(expr.Value); err == nil {
			return text
		}
	case *ast.BinaryExpr:
		if expr.Op == token.ADD {
			return textOf(expr.X) + textOf(expr.Y)
		}
	}
	return filled
}
