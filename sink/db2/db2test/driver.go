package db2test

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// standIn is the stand-in's driver. Like IBM's, it has no BeginTx, Ping, IsValid or ResetSession.
type standIn struct{ strict bool }

func (d standIn) Open(connectionString string) (driver.Conn, error) {
	keys := map[string]string{}
	for pair := range strings.SplitSeq(connectionString, ";") {
		key, value, _ := strings.Cut(pair, "=")
		keys[key] = value
	}
	client := clientOf(keys["DATABASE"])
	if err := client.checkCertificate(keys); err != nil {
		return nil, err
	}
	address := url.URL{
		Scheme: "postgres", User: url.UserPassword(keys["UID"], keys["PWD"]),
		Host: net.JoinHostPort(keys["HOSTNAME"], keys["PORT"]), Path: keys["DATABASE"],
		RawQuery: url.Values{
			"search_path": {"standin,pg_catalog"}, "DateStyle": {"ISO"}, "jit": {"off"},
			"lock_timeout": {keys["LockTimeout"] + "s"}, "connect_timeout": {keys["ConnectTimeout"]},
		}.Encode(),
	}
	pg, err := pgconn.Connect(context.Background(), address.String())
	if err != nil {
		return nil, fromPostgres(err)
	}
	c := &conn{
		pg: pg, address: address.String(), database: keys["DATABASE"], strict: d.strict,
		lockTimeout: keys["LockTimeout"], client: client,
	}
	result, err := c.send("SELECT 1 FROM standin.settings WHERE password = "+literal(keys["PWD"]), nil)
	if err == nil && len(result.Rows) == 0 {
		err = fail("SQL30082N", `Security processing failed with reason "24" ("USERNAME AND/OR PASSWORD INVALID").`)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

type conn struct {
	pg                *pgconn.PgConn
	address, database string
	strict            bool
	client            Client
	lockTimeout       string // in seconds
	tx                *unitOfWork
	spent             bool // the connection was lost or a commit failed, so it must not be used again
}

func (c *conn) Close() error { return c.pg.Close(context.Background()) }

func (c *conn) Begin() (driver.Tx, error) {
	if err := c.checkUsable(); err != nil {
		return nil, err
	}
	if _, err := c.send("BEGIN", nil); err != nil {
		return nil, err
	}
	c.tx = &unitOfWork{}
	return c, nil
}

func (c *conn) Commit() error {
	defer func() { c.tx = nil }()
	if c.tx.failed {
		return errors.Join(c.violate("a transaction is committed after one of its statements failed"), c.Rollback())
	}
	_, err := c.step("COMMIT", func() (*pgconn.Result, error) { return c.send("COMMIT", nil) })
	c.spent = c.spent || err != nil
	return err
}

func (c *conn) Rollback() error {
	c.tx = nil
	_, err := c.send(c.rollback(), nil)
	return err
}

// rollback returns SQL that rolls back but keeps the lock timeout, as Db2 does.
func (c *conn) rollback() string { return "ROLLBACK; SET lock_timeout = '" + c.lockTimeout + "s'" }

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	if err := c.checkUsable(); err != nil {
		return nil, err
	}
	if s, ok := c.asUsers(query); ok {
		return c.prepareUsers(s)
	}
	p := planOf(query)
	if c.strict {
		if err := p.syntaxError(); err != nil {
			return nil, err
		}
	}
	return &stmt{c, p.statement, p.script}, nil
}

// plan is the work on a statement that depends only on its text.
type plan struct {
	statement
	syntaxError func() error
	script      func() (string, error)
}

// plans caches a *plan for each short statement, since tests send the same ones thousands of times.
var plans sync.Map

func planOf(query string) *plan {
	if cached, ok := plans.Load(query); ok {
		return cached.(*plan)
	}
	s := parse(query)
	p := &plan{s, sync.OnceValue(s.checkSyntax), sync.OnceValues(s.translate)}
	if len(query) < 8<<10 && !createTriggerShape.MatchString(s.text) { // a trigger's translation includes the current time
		plans.Store(query, p)
	}
	return p
}

// step runs a statement, or injects the test's fault. After an error it leaves the transaction as Db2 would.
func (c *conn) step(statement string, run func() (*pgconn.Result, error)) (result *pgconn.Result, err error) {
	var fault Fault
	if decide, ok := interceptors.Load(c.database); ok && c.strict {
		step := Step{Statement: statement}
		if c.tx != nil {
			step.Earlier = c.tx.statements
		}
		fault = decide.(func(Step) Fault)(step)
	}
	if fault.Message == "" || fault.Applied {
		result, err = run()
	}
	if fault.Message != "" {
		err = fail(fault.Message, "%s", cmp.Or(fault.Text, "The test has injected this error."))
	}
	switch f, failed := errors.AsType[*failure](err); {
	case !failed:
	case f.message == ConnectionLost:
		c.spent = true
		_ = c.Close() // it may be closed already
	case c.tx != nil && f.message == Deadlock:
		*c.tx = unitOfWork{}
		_, again := c.send(c.rollback()+"; COMMIT; BEGIN", nil)
		err = errors.Join(err, again)
	case c.tx != nil:
		c.tx.failed = true
	}
	return result, err
}

// send runs PostgreSQL's SQL, which without arguments may be several statements, and returns the last result.
func (c *conn) send(script string, args [][]byte) (*pgconn.Result, error) {
	ctx := context.Background()
	var results []*pgconn.Result
	var err error
	if len(args) > 0 {
		result := c.pg.ExecParams(ctx, script, args, nil, nil, nil).Read()
		results, err = []*pgconn.Result{result}, result.Err
	} else {
		results, err = readAll(c.pg.Exec(ctx, script))
	}
	if err != nil {
		return nil, fromPostgres(err)
	}
	return results[len(results)-1], nil
}

// readAll reads every result. Unlike the driver's own ReadAll, it keeps the columns of a result without rows.
func readAll(reader *pgconn.MultiResultReader) (results []*pgconn.Result, err error) {
	for reader.NextResult() {
		columns := slices.Clone(reader.ResultReader().FieldDescriptions())
		result := reader.ResultReader().Read()
		result.FieldDescriptions = columns
		results = append(results, result)
	}
	return results, reader.Close()
}

type stmt struct {
	conn *conn
	statement
	script func() (string, error)
}

func (s *stmt) Close() error  { return nil }
func (s *stmt) NumInput() int { return len(s.markers) }

func (s *stmt) Exec(args []driver.Value) (driver.Result, error) {
	result, err := s.run(args)
	if err != nil {
		return nil, err
	}
	return driver.RowsAffected(result.CommandTag.RowsAffected()), nil
}

func (s *stmt) Query(args []driver.Value) (driver.Rows, error) {
	result, err := s.run(args)
	if err != nil {
		return nil, err
	}
	if !result.CommandTag.Select() {
		return nil, errors.New("the statement ran, but did not create a result set")
	}
	return &rows{result, s.conn.client}, s.conn.fitLongColumn(s.statement, result)
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return thenCheck(ctx, args, s.Exec)
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return thenCheck(ctx, args, s.Query)
}

// thenCheck checks the context only after the statement has run, as IBM's driver does.
func thenCheck[T any](ctx context.Context, named []driver.NamedValue, run func([]driver.Value) (T, error)) (none T, err error) {
	args := make([]driver.Value, len(named))
	for i, arg := range named {
		args[i] = arg.Value
		if arg.Name != "" {
			return none, fmt.Errorf("the name of argument %s would be ignored", arg.Name)
		}
	}
	result, err := run(args)
	if err == nil && ctx.Err() != nil {
		return none, ctx.Err()
	}
	return result, err
}

func (s *stmt) run(values []driver.Value) (*pgconn.Result, error) {
	c := s.conn
	alter(values, c.client.Send)
	args, err := encode(values)
	if err != nil {
		return nil, c.violate(err.Error())
	}
	if err := c.checkRules(s.statement, args); err != nil {
		return nil, err
	}
	return c.step(s.sent, func() (*pgconn.Result, error) {
		if m := lockTimeoutShape.FindStringSubmatch(s.text); m != nil {
			c.lockTimeout = m[1]
			if m[1] == "0" { // 0 means no wait in Db2, but no limit in PostgreSQL
				c.lockTimeout = "0.001"
			}
			return c.send("SET lock_timeout = '"+c.lockTimeout+"s'", nil)
		}
		if m := currentSchemaShape.FindStringSubmatch(s.text); m != nil {
			return c.setSchema(m[1])
		}
		if err := c.checkLengths(s.statement, values); err != nil {
			return nil, err
		}
		script, err := s.script()
		if err != nil {
			return nil, err
		}
		if before := s.preamble(); before != "" {
			if _, err := c.send(before, nil); err != nil {
				return nil, err
			}
		}
		return c.send(script, args)
	})
}
