package schema

import (
	"fmt"
	"slices"
	"strings"
)

func (p *parser) sqlDeliverer(n *node, d *Deliverer) {
	d.Script = &Script{
		Setup: p.statements(n.get("setup")),
		SQL:   p.statements(p.need(n, "sql", "insert into totals select sum(amount) from {{bucket}}"), bucketPlaceholder, bucketIDPlaceholder),
		// A bucket's rows are long gone from staging by the time that it is retracted.
		Undo: p.statements(n.get("undo"), bucketIDPlaceholder),
	}
}

// statements reads SQL, or a list of it, that may use some placeholders.
func (p *parser) statements(n *node, placeholders ...string) (statements []Statement) {
	if n != nil && n.shape == shapeList && len(n.children) == 0 {
		p.report(n.line, n.key+" is empty", "give it at least one statement")
	}
	for _, item := range p.list(n) {
		sql, ok := p.text(item)
		texts := splitStatements(sql)
		if ok && len(texts) == 0 {
			p.report(item.line, item.key+" holds no statement", "write one, or remove it")
		}
		for _, text := range texts {
			p.checkStatement(item, strings.TrimSpace(bare(text)), placeholders)
			statements = append(statements, Statement{Text: text, Line: item.line})
		}
	}
	return statements
}

func (p *parser) checkStatement(n *node, words string, placeholders []string) {
	if endsTransaction.MatchString(words) {
		p.report(n.line, fmt.Sprintf("%s cannot hold %s", n.key, strings.ToUpper(firstWord.FindString(words))),
			"remove it: the statements already run as one transaction, together with the record that they ran")
	}
	if strings.Count(words, "(") > strings.Count(words, ")") {
		p.report(n.line, n.key+" has a ( that is never closed", "inside [ ] YAML ends a statement at a comma, so "+putInQuotes)
	}
	for _, match := range placeholder.FindAllStringSubmatch(words, -1) {
		switch text := fmt.Sprintf("%s cannot use %s here", n.key, match[0]); {
		case slices.Contains(placeholders, match[1]):
		case len(placeholders) == 0:
			p.report(n.line, text, "only the sql and undo of a sql deliverer have placeholders")
		default:
			p.report(n.line, text, "use {{"+strings.Join(placeholders, "}} or {{")+"}}")
		}
	}
}
