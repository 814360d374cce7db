package schema

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	yamlparser "github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const putInQuotes = "put it in quotes"

// node is a part of a feed file. Every scalar is its source text, so 010 and no mean what they say.
// A nil node is a key that the file leaves out.
type node struct {
	shape    shape
	key      string // its own, or that of the list it is in
	line     int
	text     string
	children []*node
}

type shape uint8

const (
	shapeBroken shape = iota // already reported
	shapeScalar
	shapeList
	shapeMapping
)

// get follows keys down through mappings.
func (n *node) get(keys ...string) *node {
	for _, key := range keys {
		if n == nil || n.shape != shapeMapping {
			return nil
		}
		i := slices.IndexFunc(n.children, func(child *node) bool { return child.key == key })
		if i < 0 {
			return nil
		}
		n = n.children[i]
	}
	return n
}

// document reads a file's YAML, or returns nil if it cannot.
func (p *parser) document(text []byte) *node {
	text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			p.report(i+1, "the file is not UTF-8 text", "save it as UTF-8")
			return nil
		}
	}
	file, err := yamlparser.ParseBytes(text, 0, yamlparser.AllowDuplicateMapKey())
	if err != nil {
		line, message := 1, err.Error()
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			line, message = syntax.GetToken().Position.Line, syntax.GetMessage()
		}
		p.report(line, "broken YAML: "+message, "check the indentation, and if a value holds any of : , ! * & { [ #, "+putInQuotes)
		return nil
	}
	var root *node
	for _, doc := range file.Docs {
		switch {
		case doc.Body == nil || doc.Body.Type() == ast.DirectiveType:
		case root != nil:
			p.report(lineOf(doc.Body), "a second YAML document starts here", "give each feed a file of its own")
		default:
			root = p.node(doc.Body, "a feed file", lineOf(doc.Body))
		}
	}
	if root == nil {
		p.report(1, "the file is empty", "give it a name, a source and columns")
	}
	return root
}

func lineOf(n ast.Node) int { return n.GetToken().Position.Line }

func (p *parser) node(from ast.Node, key string, line int) *node {
	n := &node{shape: shapeScalar, key: key, line: line}
	switch from := from.(type) {
	case *ast.MappingNode:
		n.shape = shapeMapping
		p.addEntries(n, from)
	case *ast.SequenceNode:
		n.shape = shapeList
		for _, item := range from.Values {
			n.children = append(n.children, p.node(item, key, lineOf(item)))
		}
	case *ast.LiteralNode:
		n.text = from.Value.Value
	case *ast.StringNode:
		n.text = from.Value
	case *ast.NullNode:
		if from.Token.Type != token.ImplicitNullType {
			n.text = from.Token.Value
		}
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		n.text = from.GetToken().Value
	default:
		n.shape = shapeBroken
		p.report(line, fmt.Sprintf("YAML reads %q as its own %s syntax, not as text",
			from.GetToken().Value, strings.ToLower(from.Type().String())), putInQuotes)
	}
	return n
}

func (p *parser) addEntries(n *node, from *ast.MappingNode) {
	lines := map[string]int{}
	var previous *node
	for _, entry := range from.Values {
		key := p.node(entry.Key, "", lineOf(entry.Key))
		if key.shape != shapeScalar {
			continue
		}
		if from.IsFlowStyle && previous != nil && strings.Count(previous.text, "(") > strings.Count(previous.text, ")") &&
			entry.Value.Type() == ast.NullType {
			if previous.shape != shapeBroken {
				p.report(previous.line, fmt.Sprintf("inside { } YAML ends %q at the comma", previous.text), putInQuotes)
			}
			previous.shape, previous.text = shapeBroken, previous.text+key.text
			continue
		}
		if first, repeated := lines[key.text]; repeated {
			p.report(key.line, fmt.Sprintf("%q is already given on line %d", key.text, first), "keep one of the two")
			continue
		}
		lines[key.text] = key.line
		previous = p.node(entry.Value, key.text, key.line)
		n.children = append(n.children, previous)
	}
}
