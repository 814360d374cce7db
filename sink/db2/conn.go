package db2

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bucketgate/bucketgate/sink/internal/dialect"
)

// connector works around three faults of IBM's driver. It reuses dead connections, reports a cancelled context for a
// statement that ran, and loses some long values. So the wrappers remember a lost connection, pass on no context, and
// remove the padding that Long adds.
type connector struct {
	driver   driver.Driver
	settings settings
}

func (c connector) Driver() driver.Driver { return c.driver }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	opened, err := c.driver.Open(c.settings.connectionString())
	if err != nil {
		redacted := errors.New(strings.ReplaceAll(err.Error(), c.settings.password, "xxxxx"))
		return nil, &serverError{judge(err), explain(redacted).message}
	}
	return &conn{Conn: opened}, nil
}

type conn struct {
	driver.Conn
	lost bool
}

func (c *conn) IsValid() bool { return !c.lost }

// note is given every error of the connection. It records a lost connection and explains the error. Errors that
// database/sql acts on are returned unchanged.
func (c *conn) note(err error) error {
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, driver.ErrBadConn) {
		return err
	}
	explained := explain(err)
	c.lost = c.lost || explained.fault == dialect.ConnectionLost
	return explained
}

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	prepared, err := c.Conn.Prepare(query)
	if err != nil {
		return nil, c.note(err)
	}
	return stmt{prepared, c}, nil
}

type stmt struct {
	driver.Stmt
	conn *conn
}

func (s stmt) Exec(args []driver.Value) (driver.Result, error) {
	result, err := s.Stmt.Exec(args) //nolint:staticcheck // the form without a context, on purpose
	return result, s.conn.note(err)
}

func (s stmt) Query(args []driver.Value) (driver.Rows, error) {
	result, err := s.Stmt.Query(args) //nolint:staticcheck // as above
	if err != nil {
		return nil, s.conn.note(err)
	}
	return rows{result, s.conn, slices.Index(result.Columns(), paddedColumn)}, nil
}

const paddedColumn = "BG_PADDED"

// Long pads a value, because the driver takes a length of 65,535 modulo 65,536 to mean NULL.
// The last byte says how many were added.
func (db2) Long(column string) string {
	return fmt.Sprintf("BLOB(%[1]s) || CASE WHEN MOD(LENGTH(BLOB(%[1]s)), 65536) = 65534 THEN BLOB(X'0002') "+
		"ELSE BLOB(X'01') END AS %[2]s",
		column, paddedColumn)
}

type rows struct {
	driver.Rows
	conn   *conn
	padded int // the column, or -1
}

func (r rows) Next(dest []driver.Value) error {
	if err := r.Rows.Next(dest); err != nil || r.padded < 0 {
		return r.conn.note(err)
	}
	value, _ := dest[r.padded].([]byte)
	if len(value) == 0 || int(value[len(value)-1]) > min(len(value), 2) {
		return errors.New("the driver has cut a long value short")
	}
	dest[r.padded] = value[:len(value)-int(value[len(value)-1])]
	return nil
}

func (r rows) ColumnTypeDatabaseTypeName(column int) string {
	if typed, ok := r.Rows.(driver.RowsColumnTypeDatabaseTypeName); ok {
		return typed.ColumnTypeDatabaseTypeName(column)
	}
	return ""
}
