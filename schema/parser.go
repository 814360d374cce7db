package schema

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// parser reads one feed file. Its methods note each mistake and carry on with a zero value,
// and pass over a nil node in silence.
type parser struct {
	feed     *Feed
	problems Problems
	// envelope is how many leading levels of Feed.Rows occur once in a message.
	envelope int
	// record is that of the deliverer being read, whose columns it may use beside the common ones.
	record string
	// position is that of the last column in CSV without names.
	position int
}

func (p *parser) report(line int, text, remedy string) {
	p.problems = append(p.problems, Problem{File: p.feed.File, Line: line, Text: text, Remedy: remedy})
}

func (p *parser) is(n *node, want shape, remedy string) bool {
	names := [...]string{shapeScalar: "a single value", shapeList: "a list", shapeMapping: "a mapping"}
	if n == nil || n.shape == shapeBroken {
		return false
	}
	if n.shape != want {
		p.report(n.line, fmt.Sprintf("%s must be %s", n.key, names[want]), remedy)
	}
	return n.shape == want
}

// mapping reports whether n is a mapping, and notes any key of it that is not known.
func (p *parser) mapping(n *node, known ...string) bool {
	if !p.is(n, shapeMapping, "give it keys from: "+strings.Join(known, ", ")) {
		return false
	}
	for _, child := range n.children {
		if !slices.Contains(known, child.key) {
			p.report(child.line, fmt.Sprintf("unknown key %q", child.key), suggest(child.key, known))
		}
	}
	return true
}

// entries returns the parts of a mapping whose keys the user picks.
func (p *parser) entries(n *node, example string) []*node {
	if !p.is(n, shapeMapping, "write entries such as "+example) {
		return nil
	}
	if len(n.children) == 0 {
		p.report(n.line, n.key+" is empty", "write entries such as "+example)
	}
	return n.children
}

// need returns a key that must be there.
func (p *parser) need(n *node, key, example string) *node {
	child := n.get(key)
	misspelt := func(other *node) bool {
		_, near := Nearest(other.key, []string{key})
		return near && slices.ContainsFunc(p.problems, func(known Problem) bool {
			return known.Line == other.line && known.Remedy == suggest(other.key, []string{key})
		})
	}
	if child == nil && !slices.ContainsFunc(n.children, misspelt) {
		p.report(n.line, fmt.Sprintf("%s has no %s", n.key, key), fmt.Sprintf("add one, such as %s: %s", key, example))
	}
	return child
}

func (p *parser) text(n *node) (string, bool) {
	if !p.is(n, shapeScalar, "if it is text, "+putInQuotes) {
		return "", false
	}
	if n.text == "" {
		p.report(n.line, n.key+" has no value", "give it one; if it starts with #, "+putInQuotes)
	}
	return n.text, n.text != ""
}

// list returns the items of a list; a single value is a list of one.
func (p *parser) list(n *node) []*node {
	if n != nil && n.shape == shapeScalar {
		return []*node{n}
	}
	if !p.is(n, shapeList, "write it as [a, b]") {
		return nil
	}
	return n.children
}

// filledList is list for where an empty one makes no sense.
func (p *parser) filledList(n *node) []*node {
	if n != nil && n.shape == shapeList && len(n.children) == 0 {
		p.report(n.line, n.key+" is empty", "give it at least one name")
	}
	return p.list(n)
}

func (p *parser) flag(n *node) bool {
	if n != nil {
		n = &node{shape: n.shape, key: n.key, line: n.line, text: strings.ToLower(n.text)}
	}
	return choice(p, n, "true", "false") == "true"
}

func (p *parser) texts(n *node) []string {
	var texts []string
	for _, item := range p.filledList(n) {
		if text, ok := p.text(item); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

func (p *parser) number(n *node, least, most int) int {
	text, ok := p.text(n)
	number, err := strconv.Atoi(text)
	if ok && (err != nil || number < least || number > most) {
		p.report(n.line, fmt.Sprintf("%s cannot be %q", n.key, text), fmt.Sprintf("use a whole number from %d to %d", least, most))
	}
	return number
}

// path reads names joined by dots, or a list of names, which may then hold dots themselves.
func (p *parser) path(n *node) Path {
	path := Path(p.texts(n))
	if len(path) == 1 && n.shape == shapeScalar {
		if path = strings.Split(n.text, "."); slices.Contains(path, "") {
			p.report(n.line, fmt.Sprintf("path %q has an empty level", n.text), `write a.b, or ["a.b"] for a name that holds a dot`)
		}
	}
	return path
}

func choice[T ~string](p *parser, n *node, known ...T) T {
	text, ok := p.text(n)
	if !ok || slices.Contains(known, T(text)) {
		return T(text)
	}
	names := make([]string, len(known))
	for i, name := range known {
		names[i] = string(name)
	}
	p.report(n.line, fmt.Sprintf("%s cannot be %q", n.key, text), suggest(text, names))
	return ""
}

func namesOf[K ~string, V any](table map[K]V) []K { return slices.Sorted(maps.Keys(table)) }
