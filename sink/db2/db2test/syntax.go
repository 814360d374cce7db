package db2test

import (
	"regexp"
	"slices"
	"strings"
)

const (
	maxMarkers        = 32_767
	maxStatementBytes = 2 << 20

	quotedName = `"(?:[^"]|"")*"`
	namePart   = `(?:` + quotedName + `|\w+)`
)

var (
	tokenSyntax = regexp.MustCompile(`X?'(?:[^']|'')*'|` + namePart + `(?:\.` + namePart + `)*|<>|<=|>=|\|\||::|\S`)
	partSyntax  = regexp.MustCompile(namePart)
)

// shape makes a pattern for a whole statement, in which <table> and <name> capture names.
func shape(pattern string) *regexp.Regexp {
	return regexp.MustCompile("(?s)^" + strings.NewReplacer(
		"<table>", "("+namePart+`\.`+namePart+")", "<name>", "("+namePart+")",
		"<bound>", `\( (\d+|'[^']*') \)`).Replace(pattern) + "$")
}

var (
	lockTimeoutShape = shape(`SET CURRENT LOCK TIMEOUT (\d+)`)
	queryShape       = shape(`SELECT .*`)
	writeShape       = shape(`(?:INSERT INTO|UPDATE|DELETE FROM|MERGE INTO) <table>(?: .*)?`)

	// opening lists the words that an opening parenthesis may follow: keywords, and functions and types that Db2 has.
	opening = strings.Fields(`SELECT FROM WHERE AND OR NOT ON IN EXISTS USING VALUES INSERT JOIN OVER THEN ELSE WHEN ALL BY
		CAST COALESCE NULLIF COUNT SUM MIN MAX ROUND ROW_NUMBER LAG LEAD FIRST_VALUE LENGTH SUBSTR MOD LATERAL SET
		TABLE MON_GET_TABLESPACE MON_GET_CONTAINER BLOB CLOB VARCHAR HEXTORAW TIMESTAMP GENERATE_UNIQUE DECIMAL DECFLOAT`)
	foreign = strings.Fields(`; $ : :: LIMIT RETURNING CONFLICT TRUE FALSE IF LOCKED ILIKE INTERVAL FILTER`)
	// typing lists the operators after which a parameter marker takes the type of the left operand.
	typing = strings.Fields(`= <> < <= > >= + - BETWEEN`)
)

// statement is tokenized SQL, with its unquoted names in upper case.
type statement struct {
	sent    string
	tokens  []string // a qualified name is one token
	text    string   // the tokens, with a space between
	markers []int    // the index of each ? in tokens
}

func parse(sent string) statement {
	s := statement{sent: sent, tokens: tokenSyntax.FindAllString(sent, -1)}
	for i, token := range s.tokens {
		switch {
		case token == "?":
			s.markers = append(s.markers, i)
		case !isLiteral(token):
			s.tokens[i] = partSyntax.ReplaceAllStringFunc(token, func(part string) string {
				if part[0] == '"' {
					return part
				}
				return strings.ToUpper(part)
			})
		}
	}
	s.text = strings.Join(s.tokens, " ")
	return s
}

func isLiteral(token string) bool { return strings.HasSuffix(token, "'") }

func (s statement) isDDL() bool {
	return len(s.tokens) > 0 && slices.Contains([]string{"CREATE", "ALTER", "DROP"}, s.tokens[0])
}

func (s statement) isForeign() bool {
	return slices.ContainsFunc(s.tokens, func(token string) bool { return slices.Contains(foreign, token) })
}

// checkSyntax accepts only the forms that Db2 is known to take.
func (s statement) checkSyntax() error {
	switch {
	case len(s.markers) > maxMarkers || len(s.sent) > maxStatementBytes:
		return fail("SQL0101N", "The statement is too long or too complex.")
	case s.isForeign():
	case s.isDDL() && len(s.markers) == 0 && findDDL(s.text) != nil, lockTimeoutShape.MatchString(s.text),
		currentSchemaShape.MatchString(s.text), lockTableShape.MatchString(s.text):
		return nil
	case queryShape.MatchString(s.text) || writeShape.MatchString(s.text):
		return s.checkClauses()
	}
	return fail("SQL0104N", "An unexpected token was found in %.200s.", s.text)
}

// level is the state of the parser inside one pair of parentheses.
type level struct {
	typesMarkers bool // it is a CAST, an IN list or a row of an INSERT
	needsFrom    bool
}

func (s statement) checkClauses() error {
	levels := []level{{}}
	insertsRows := false
	previous := ""
	for i, token := range append(slices.Clip(s.tokens), ")") {
		if len(levels) == 0 {
			return fail("SQL0104N", "The parentheses do not match.")
		}
		top := &levels[len(levels)-1]
		switch token {
		case "(":
			isWord := previous != "" && previous[0] >= 'A' && previous[0] <= 'Z'
			listsColumns := s.tokens[max(i-2, 0)] == "INTO" || s.tokens[max(i-2, 0)] == "AS" && s.tokens[max(i-3, 0)] == ")"
			if isWord && !slices.Contains(opening, previous) && !listsColumns {
				return fail("SQL0440N", "No routine named %s was found.", previous)
			}
			levels = append(levels, level{typesMarkers: previous == "CAST" || previous == "IN" ||
				insertsRows && len(levels) == 1})
		case ")", "UNION":
			if top.needsFrom {
				return fail("SQL0104N", "A SELECT has no FROM.")
			}
			if token == ")" {
				levels = levels[:len(levels)-1]
			}
		case "SELECT":
			*top = level{needsFrom: true}
		case "FROM":
			top.needsFrom = false
		case "VALUES":
			insertsRows = s.tokens[0] == "INSERT" && len(levels) == 1
		case "?":
			endsRange := previous == "AND" && s.tokens[max(i-3, 0)] == "BETWEEN"
			if !top.typesMarkers && !endsRange && (!slices.Contains(typing, previous) || s.tokens[max(i-2, 0)] == "?") {
				return fail("SQL0418N", "An untyped parameter marker follows %s.", previous)
			}
		}
		previous = token
	}
	return nil
}
