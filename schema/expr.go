package schema

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	exprparser "github.com/expr-lang/expr/parser"
)

// Expr is a type-checked expression over a row. It is safe for concurrent use.
//
// The syntax is expr-lang's, and so is the parser. Its machine is not used, since that computes in floats and
// knows no NULL: each node of the tree becomes a closure over exact operands.
type Expr struct {
	source string
	eval   evaluator
	inputs []int // the columns it reads
	depth  int   // see parser.depth
}

func (e *Expr) String() string { return e.source }

// IsTrue evaluates a condition on a row. As in SQL, NULL is not true.
func (e *Expr) IsTrue(row Row) (bool, error) {
	result, err := e.eval(row)
	return err == nil && result.isTrue(), err
}

// FilterNeedsLine reports whether the filter reads a line's columns, and is NULL on a row that has none.
func (f *Feed) FilterNeedsLine(row Row) bool {
	result, err := f.Filter.eval(row)
	return err == nil && result.IsNull() && slices.ContainsFunc(f.Filter.inputs, func(column int) bool { return f.Columns[column].PerLine })
}

// Compute evaluates a computed column on a row, and fits the result to its type.
func (c *Converter) Compute(row Row) (Value, error) {
	result, err := c.column.Expr.eval(row)
	if err != nil || result.IsNull() {
		return Value{}, err
	}
	v, t := result.Value, &c.column.Type
	switch t.Kind {
	case Int, BigInt, Decimal, Float:
		if v, err = result.fit(t, c.column.round); err != nil {
			err = fmt.Errorf("the result %s %w", result.numberText(), err)
		}
		return v, err
	case Text:
		v, err = parseText(v.text, t.Length)
	case Timestamp:
		v, err = c.instant(v.number)
	default:
	}
	if err != nil {
		return Value{}, fmt.Errorf("the result %.40q %w", t.AppendText(nil, result.Value), err)
	}
	return v, nil
}

// operand is a value under way. A number is Value.number / 10^scale, or ratio where that cannot hold it.
type operand struct {
	Value
	scale int
	ratio *big.Rat
}

type evaluator func(Row) (operand, error)

// class is the type of a term. All numbers are one class.
type class string

const (
	classAny       class = "nil" // of nil, and of a term whose mistake is already noted
	classNumber    class = "a number"
	classText      class = "text"
	classBool      class = "a bool"
	classDate      class = "a date"
	classTimestamp class = "a timestamp"
)

var classOf = [...]class{
	0: classAny, Text: classText, Int: classNumber, BigInt: classNumber, Decimal: classNumber,
	Float: classNumber, Bool: classBool, Date: classDate, Timestamp: classTimestamp,
}

// term is a compiled part of an expression.
type term struct {
	class class
	eval  evaluator
}

func constant(of class, value operand) term {
	return term{of, func(Row) (operand, error) { return value, nil }}
}

type compiler struct {
	source   []rune
	columns  []Column
	inputs   []int
	mistakes Problems // without file and line
}

func compileExpr(source string, columns []Column, result Type) (*Expr, Problems) {
	tree, err := exprparser.Parse(source)
	if err != nil {
		text := err.Error()
		if syntax, ok := errors.AsType[*file.Error](err); ok {
			text = fmt.Sprintf("%s at character %d", syntax.Message, syntax.From+1)
		}
		return nil, Problems{{Text: text, Remedy: "write an expression such as quantity * price"}}
	}
	c := &compiler{source: []rune(source), columns: columns}
	root := c.expect(tree.Node, classOf[result.Kind])
	if len(c.mistakes) > 0 {
		return nil, c.mistakes
	}
	return &Expr{source: strings.TrimSpace(source), eval: root.eval, inputs: c.inputs}, nil
}

func (c *compiler) mistake(text, remedy string) term {
	c.mistakes = append(c.mistakes, Problem{Text: text, Remedy: remedy})
	return constant(classAny, operand{})
}

func (c *compiler) unsupported(n ast.Node) term {
	return c.mistake(fmt.Sprintf("%q is not supported", n), "use the operators and functions in docs/feeds.md")
}

// expect compiles a node that must be of a class.
func (c *compiler) expect(n ast.Node, want class) term {
	t := c.compile(n)
	switch {
	case t.class == classAny:
		t.class = want
	case want != classAny && t.class != want:
		c.mistake(fmt.Sprintf("%q is %s, where %s is needed", n, t.class, want), "change the expression or the column's type")
	}
	return t
}

// pair compiles two nodes that must be of one class, which both terms then have.
func (c *compiler) pair(a, b ast.Node) (left, right term) {
	left = c.compile(a)
	right = c.expect(b, left.class)
	if left.class == classAny {
		left.class = right.class
	}
	return left, right
}

func (c *compiler) compile(n ast.Node) term {
	switch n := n.(type) {
	case *ast.NilNode:
		return constant(classAny, operand{})
	case *ast.BoolNode:
		return constant(classBool, boolean(n.Value))
	case *ast.StringNode:
		return constant(classText, textual([]byte(n.Value)))
	case *ast.IntegerNode:
		return constant(classNumber, integer(n.Value))
	case *ast.FloatNode:
		return c.fraction(n)
	case *ast.IdentifierNode:
		return c.column(n.Value)
	case *ast.MemberNode:
		if name, ok := n.Property.(*ast.StringNode); ok && n.Node.String() == "$env" {
			return c.column(name.Value)
		}
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.ConditionalNode:
		return c.conditional(n)
	case *ast.BuiltinNode:
		return c.call(n.Name, n.Arguments)
	case *ast.CallNode:
		return c.call(n.Callee.String(), n.Arguments)
	case *ast.SliceNode:
		return c.slice(n)
	}
	return c.unsupported(n)
}

// fraction reads a literal from its source text, since the tree holds only the nearest float.
func (c *compiler) fraction(n *ast.FloatNode) term {
	const exponentMax = 400
	text := strings.ReplaceAll(string(c.source[n.Location().From:n.Location().To]), "_", "")
	if written, ok := parseNumeral([]byte(text)); ok && written.exponent >= -exponentMax {
		scale := max(len(written.fraction)-written.exponent, 0)
		if v, err := parseExact([]byte(text), &Type{Kind: BigInt, Scale: scale}, ""); err == nil {
			return constant(classNumber, operand{Value: v, scale: scale})
		}
		if ratio, ok := new(big.Rat).SetString(text); ok {
			return constant(classNumber, rational(ratio))
		}
	}
	return c.mistake("the number "+text+" is out of range", "write a plainer one")
}

func (c *compiler) column(name string) term {
	names := columnNames(c.columns)
	i := slices.Index(names, name)
	if i < 0 {
		return c.mistake(fmt.Sprintf("%q is not a column", name), suggest(name, names))
	}
	if !slices.Contains(c.inputs, i) {
		c.inputs = append(c.inputs, i)
	}
	t := c.columns[i].Type
	return term{classOf[t.Kind], func(row Row) (operand, error) {
		v := row[i]
		if t.Kind == Float && !v.IsNull() || t.Kind == Decimal && v.form() == formText {
			ratio, _ := new(big.Rat).SetString(string(t.AppendText(nil, v))) // AppendText writes a valid number
			return rational(ratio), nil
		}
		return operand{Value: v, scale: t.Scale}, nil
	}}
}

func boolean(b bool) operand      { return operand{Value: boolValue(b)} }
func integer(n int) operand       { return operand{Value: IntValue(int64(n))} }
func textual(text []byte) operand { return operand{Value: TextValue(text)} }
func rational(r *big.Rat) operand { return operand{Value: IntValue(0), ratio: r} }
