package db2test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

var (
	literal = dialect.Literal

	castTarget = regexp.MustCompile(`AS (?:DOUBLE|(?:VARCHAR|CLOB|BLOB) \( \d+(?: OCTETS)? \)) \)`)
	castTypes  = map[string]string{"DOUBLE": "float8", "VARCHAR": "bpchar", "CLOB": "text", "BLOB": "bytea"}

	queryForms = strings.NewReplacer(
		"CURRENT TIMESTAMP - CURRENT TIMEZONE", "( clock_timestamp() AT TIME ZONE 'UTC' )",
		"DECFLOAT ( 34 )", "numeric ( 200 , 60 )",
		" WITH UR", "",
		"TABLE ( MON_GET_TABLESPACE ( NULL , - 2 ) )", "standin.mon_get_tablespace",
		"TABLE ( MON_GET_CONTAINER ( NULL , - 2 ) )", "standin.mon_get_container",
		"TIMESTAMP ( GENERATE_UNIQUE ( ) )", "( clock_timestamp() AT TIME ZONE 'UTC' )",
	)
)

func isDetached(token string) bool {
	return strings.Contains(token, "BG_DETACHED_") && !isLiteral(token)
}

// translate returns the statement as PostgreSQL runs it.
func (s statement) translate() (string, error) {
	if ddl := findDDL(s.text); ddl != nil {
		return ddl()
	}
	return translateQuery(s.text), nil
}

func translateQuery(text string) string {
	return dialect.MapUnquoted(toPostgres(text), func(text string) string {
		if strings.Contains(text, " AS ") {
			text = castTarget.ReplaceAllStringFunc(text, func(target string) string {
				return "AS " + castTypes[strings.Fields(target)[1]] + " )"
			})
		}
		return queryForms.Replace(text)
	})
}

// preamble returns SQL for the side effects that a statement has in Db2: it locks partitions, and advances detaches.
func (s statement) preamble() string {
	var script strings.Builder
	for _, read := range s.stagingReads() {
		fmt.Fprintf(&script, "SELECT FROM standin.partitions WHERE tab = %s::regclass AND target IS NULL",
			tableArgument(read.table))
		if read.bucket != "" {
			fmt.Fprintf(&script, " AND %s BETWEEN low AND high", read.bucket)
		}
		script.WriteString(" FOR SHARE;")
	}
	if i := slices.IndexFunc(s.tokens, isDetached); i > 0 && s.tokens[i-1] != "INTO" {
		fmt.Fprintf(&script, "CALL standin.check_detached(%s);", tableArgument(s.tokens[i]))
	}
	if slices.Contains(s.tokens, "SYSCAT.TABLES") {
		script.WriteString("CALL standin.poll();")
	}
	return script.String()
}

// toPostgres translates names, placeholders and binary constants.
func toPostgres(text string) string {
	markers := 0
	return tokenSyntax.ReplaceAllStringFunc(text, func(token string) string {
		switch {
		case token == "?":
			markers++
			return "$" + strconv.Itoa(markers)
		case strings.HasPrefix(token, "X'"):
			return `'\x` + token[2:] + "::bytea"
		case isLiteral(token) || !strings.Contains(token, `"`):
			return token
		default:
			return swapCase(token)
		}
	})
}

func swapCase(name string) string {
	return strings.Map(func(r rune) rune {
		if lower := r | 0x20; lower >= 'a' && lower <= 'z' {
			return r ^ 0x20
		}
		return r
	}, name)
}

// tableArgument formats a table's name for the procedures of catalog.sql.
func tableArgument(table string) string { return literal(toPostgres(table)) }

// unquote returns a name as Db2's catalog holds it.
func unquote(name string) string {
	if name[0] != '"' {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
}
