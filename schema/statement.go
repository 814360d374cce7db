package schema

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// The placeholders of a sql deliverer.
const (
	bucketPlaceholder   = "bucket"
	bucketIDPlaceholder = "bucket_id"
)

var (
	// inert matches what SQL does not read as words: comments, strings and quoted names, and the start of a
	// dollar-quoted string.
	inert = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/|\b[Ee]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|` + "`[^`]*`" + `|\B\$(?:[A-Za-z_]\w*)?\$`)
	// compound starts a statement whose body has semicolons of its own, and so runs to the end of the text.
	compound        = regexp.MustCompile(`(?i)^\s*(?:begin\s+\w|create\b[^;]*\b(?:trigger|function|procedure)\b[^;]*\bbegin\b)`)
	endsTransaction = regexp.MustCompile(`(?i)^(?:(?:begin|end|rollback)(?:\s*$|\s+(?:transaction|work|isolation|deferred|immediate|exclusive|and)\b)|(?:commit|abort|start\s+transaction)\b)`)
	firstWord       = regexp.MustCompile(`\w+`)
	placeholder     = regexp.MustCompile(`\{\{\s*(\w+)\s*\}\}`)
	// noAlias matches what may follow a table that is given no alias.
	noAlias = regexp.MustCompile(`(?i)^\s*(?:$|[,)]|(?:where|group|having|window|order|limit|offset|fetch|for|with|union|intersect|except|` +
		`join|inner|left|right|full|cross|natural|on|using|returning)\b)`)
)

// Script is the user's own SQL, of a deliverer, a job or a metric.
type Script struct {
	Setup []Statement // each runs once in a database, before the others
	SQL   []Statement
	Undo  []Statement // takes a bucket back out; only a deliverer has it
}

// Statement is one of a user's SQL statements, as written.
type Statement struct {
	Text string
	Line int // of the key or list item that holds it
}

// Verb returns the statement's first word, in lower case.
func (s Statement) Verb() string { return strings.ToLower(firstWord.FindString(bare(s.Text))) }

// ForBucket fills in the placeholders of a sql deliverer. The table is an expression that takes an alias;
// where the user gives it none, it gets the alias bucket.
func (s Statement) ForBucket(table string, id int64) Statement {
	var filled strings.Builder
	words, done := bare(s.Text), 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(s.Text, -1) {
		var value string
		switch s.Text[at[2]:at[3]] {
		case bucketIDPlaceholder:
			value = strconv.FormatInt(id, 10)
		case bucketPlaceholder:
			if words[at[0]] != '{' { // within quotes or a comment
				continue
			}
			if value = table; noAlias.MatchString(words[at[1]:]) {
				value += " " + bucketPlaceholder
			}
		default:
			continue
		}
		filled.WriteString(s.Text[done:at[0]] + value)
		done = at[1]
	}
	s.Text = filled.String() + s.Text[done:]
	return s
}

// bare returns SQL with each byte of a comment made a space, and each byte of a string or quoted name a quote.
func bare(sql string) string {
	var out strings.Builder
	for {
		at := inert.FindStringIndex(sql)
		if at == nil {
			return out.String() + sql
		}
		start, end, fill := at[0], at[1], "'"
		switch sql[start] {
		case '-', '/':
			fill = " "
		case '$':
			if length := strings.Index(sql[end:], sql[start:end]); length >= 0 {
				end += length + end - start
			}
		}
		out.WriteString(sql[:start] + strings.Repeat(fill, end-start))
		sql = sql[end:]
	}
}

// splitStatements cuts SQL at its semicolons, since Db2 takes one statement at a time.
func splitStatements(sql string) (statements []string) {
	for words := bare(sql); words != ""; {
		end := strings.IndexByte(words, ';')
		if end < 0 || compound.MatchString(words) {
			end = len(strings.TrimRightFunc(words, func(r rune) bool { return r == ';' || unicode.IsSpace(r) }))
		}
		// A comment at the end would swallow the semicolon that a plan prints after the statement.
		if length := len(strings.TrimRightFunc(words[:end], unicode.IsSpace)); length > 0 {
			statements = append(statements, strings.TrimSpace(sql[:length]))
		}
		next := min(end+1, len(sql))
		sql, words = sql[next:], words[next:]
	}
	return statements
}
