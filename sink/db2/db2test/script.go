package db2test

import (
	"context"
	"database/sql/driver"
	"fmt"
	"regexp"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	currentSchemaShape = shape(`SET CURRENT SCHEMA = <name>`)
	qualifiedWrite     = regexp.MustCompile(`^(?:INSERT INTO|MERGE INTO|UPDATE|DELETE FROM) "\w+"\."`)
	quotedOrComment    = regexp.MustCompile(`(?s)('[^']*'|"[^"]*")|--[^\n]*|/\*.*?\*/`)
)

// asUsers reports whether a statement is the user's own SQL, which may have any form that Db2 accepts. Such statements
// follow SET CURRENT SCHEMA. The gateway's own statements after that have placeholders or a quoted schema.
func (c *conn) asUsers(query string) (s statement, ok bool) {
	if c.tx == nil || !c.tx.scripting {
		return s, false
	}
	s = parse(quotedOrComment.ReplaceAllString(query, "$1"))
	return s, len(s.markers) == 0 && !currentSchemaShape.MatchString(s.text) && !qualifiedWrite.MatchString(s.text)
}

// prepareUsers prepares a user's own SQL. It refuses only what Db2 is known to lack, and has PostgreSQL resolve the
// names, as Db2 does on prepare.
func (c *conn) prepareUsers(s statement) (driver.Stmt, error) {
	if s.isForeign() {
		return nil, fail("SQL0104N", "An unexpected token was found in %.200s.", s.text)
	}
	script := toPostgres(s.sent)
	if _, err := c.pg.Prepare(context.Background(), "", script, nil); err != nil {
		c.tx.failed = true
		return nil, fromPostgres(err)
	}
	return &stmt{c, s, func() (string, error) { return script, nil }}, nil
}

// setSchema sets the schema for this transaction only, so that a gateway that relies on an earlier setting fails.
func (c *conn) setSchema(name string) (*pgconn.Result, error) {
	if c.tx != nil {
		c.tx.scripting = true
	}
	return c.send(fmt.Sprintf("SET LOCAL search_path = %s, standin, pg_catalog", toPostgres(name)), nil)
}
