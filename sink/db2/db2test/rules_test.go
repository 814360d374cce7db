package db2test_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/sink/db2/db2test"
)

const (
	mutex     = "mutex"
	stagedRow = "INSERT INTO s.stage_x (bucket_id) VALUES (1)"
	detach    = "ALTER TABLE s.stage_x DETACH PARTITION p1 INTO s.bg_detached_1"
	drop      = "DROP TABLE s.bg_detached_1"
	addThree  = "ALTER TABLE s.stage_x ADD PARTITION p3 STARTING (3) ENDING (3)"
)

// rig uses the stand-in's driver directly, without the dialect.
type rig struct {
	*testing.T
	server *db2test.Server
	db     *sql.DB
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{T: t, server: db2test.New(t)}
	u, err := url.Parse(r.server.URL)
	r.expect(err, "")
	password, _ := u.User.Password()
	r.db, err = sql.Open(db2test.DriverName, fmt.Sprintf("HOSTNAME=%s;PORT=%s;DATABASE=%s;UID=%s;PWD=%s;ConnectTimeout=60;LockTimeout=1",
		u.Hostname(), u.Port(), u.Path[1:], u.User.Username(), password))
	r.expect(err, "")
	t.Cleanup(func() { _ = r.db.Close() })
	r.expect(r.commit("CREATE TABLE s.ctrl_counter (name VARCHAR(8 OCTETS), n INTEGER) ORGANIZE BY ROW",
		"CREATE TABLE s.t (k VARCHAR(2 OCTETS), n INTEGER NOT NULL, d DECIMAL(3,1), b BLOB(70000)) ORGANIZE BY ROW", "CREATE UNIQUE INDEX s.i ON s.t (k)",
		"CREATE TABLE s.stage_x (bucket_id BIGINT) PARTITION BY RANGE (bucket_id) (PARTITION p1 STARTING (1) ENDING (1)) ORGANIZE BY ROW",
		"INSERT INTO s.t (k, n) VALUES ('a', 2000000000), ('b', 2000000000)",
		mutex, "ALTER TABLE s.stage_x ADD PARTITION p2 STARTING (2) ENDING (2)"), "")
	return r
}

// expect fails the test unless err contains want. If want is empty, err must be nil.
func (r *rig) expect(err error, want string) {
	r.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		r.Fatalf("got the error %v, want %q", err, want)
	}
}

func (r *rig) expectViolation(err error, want string) {
	r.Helper()
	r.expect(err, want)
	if got := r.server.TakeViolations(); len(got) != 1 || !strings.Contains(got[0], want) {
		r.Fatalf("the violations are %q, want %q", got, want)
	}
}

// begin leaves a transaction open, unless a statement fails.
func (r *rig) begin(statements ...string) (*sql.Tx, error) {
	tx, err := r.db.BeginTx(r.Context(), nil)
	r.expect(err, "")
	for _, statement := range statements {
		var args []any
		if statement == mutex {
			statement, args = "UPDATE s.ctrl_counter SET n = n + 1 WHERE name = ?", []any{"bg_ddl"}
		}
		if _, err := tx.ExecContext(r.Context(), statement, args...); err != nil {
			return nil, errors.Join(err, tx.Rollback())
		}
	}
	return tx, nil
}

func (r *rig) commit(statements ...string) error {
	tx, err := r.begin(statements...)
	if err != nil {
		return err
	}
	return tx.Commit()
}

func (r *rig) value(query string, args ...any) (value any, err error) {
	err = r.db.QueryRowContext(r.Context(), query, args...).Scan(&value)
	return value, err
}

func (r *rig) expectValue(query string, want any) {
	r.Helper()
	got, err := r.value(query)
	if r.expect(err, ""); fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) {
		r.Fatalf("%s gives %#v, want %#v", query, got, want)
	}
}

func TestWhatDb2Refuses(t *testing.T) {
	r := newRig(t)
	const merge = "MERGE INTO s.t t USING (SELECT %s AS k FROM s.t) s ON t.k = s.k WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT (k, n) VALUES (s.k, 1)"
	for statement, want := range map[string]string{
		"SELECT n FROM s.t;":             "SQL0104N",
		"SELECT n FROM s.t LIMIT 1":      "SQL0104N",
		"SELECT 1":                       "SQL0104N",
		"SELECT n FROM s.t WHERE n = $1": "SQL0104N",
		"INSERT INTO s.t (n) VALUES (1) ON CONFLICT DO NOTHING":                               "SQL0104N",
		"DROP TABLE IF EXISTS s.t":                                                            "SQL0104N",
		"TRUNCATE s.t":                                                                        "SQL0104N",
		"ALTER TABLE s.t ALTER COLUMN n SET DATA TYPE BIGINT":                                 "SQL0104N",
		"ALTER TABLE s.stage_x ADD PARTITION p3 STARTING (?) ENDING (?)":                      "SQL0104N",
		"SELECT date_trunc('day', n) FROM s.t":                                                "SQL0440N",
		"SELECT ? FROM s.t":                                                                   "SQL0418N",
		"UPDATE s.t SET n = COALESCE(?, n)":                                                   "SQL0418N",
		"SELECT n FROM s.t WHERE n IN (?" + strings.Repeat(", ?", 32_767) + ")":               "SQL0101N",
		`SELECT n FROM s."t"`:                                                                 "SQL0204N",
		"SELECT n FROM t":                                                                     "SQL0204N",
		"INSERT INTO s.t (k, n) VALUES ('åä', 1)":                                             "SQL0433N",
		"INSERT INTO s.t (k, n) VALUES ('a ', 1)":                                             "SQL0803N",
		"INSERT INTO s.t (n) VALUES (1), (2)":                                                 "SQL0803N",
		"INSERT INTO s.t (k) VALUES ('c')":                                                    "SQL0407N",
		"INSERT INTO s.t (n, d) VALUES (1, 100)":                                              "SQL0413N",
		"SELECT SUM(n) FROM s.t":                                                              "SQL0413N",
		fmt.Sprintf(merge, "CAST('a' AS CHAR)"):                                               "SQL0788N",
		fmt.Sprintf(merge, "CAST('z' AS CHAR)"):                                               "SQL0803N",
		"CREATE TABLE s.t (n INTEGER) ORGANIZE BY ROW":                                        "SQL0601N",
		"CREATE TABLE s.u (n DECIMAL(32,0)) ORGANIZE BY ROW":                                  "SQL0604N",
		"CREATE TABLE s.u (n INTEGER, PRIMARY KEY (n)) ORGANIZE BY ROW":                       "SQL0542N",
		"INSERT INTO s.stage_x (bucket_id) VALUES (3)":                                        "SQL0327N",
		"ALTER TABLE s.stage_x ADD PARTITION p3 STARTING (2) ENDING (3)":                      "SQL0636N",
		"ALTER TABLE s.stage_x DETACH PARTITION p3 INTO s.u":                                  "SQL0204N",
		"CREATE TABLE s.u (k VARCHAR(1021 OCTETS) NOT NULL, PRIMARY KEY (k)) ORGANIZE BY ROW": "SQL0614N",
	} {
		r.expect(r.commit(mutex, statement), want)
	}
}

func TestWhatAGatewayMustNotDo(t *testing.T) {
	r := newRig(t)
	for want, statements := range map[string][]string{
		"MAXVALUE":              {mutex, "ALTER TABLE s.stage_x ADD PARTITION p3 STARTING (3) ENDING (MAXVALUE)"},
		"staging has an index":  {"CREATE INDEX s.j ON s.stage_x (bucket_id)"},
		"without a bucket's id": {"SELECT COUNT(*) FROM s.stage_x"},
		"without WITH UR":       {"SELECT TYPE FROM SYSCAT.TABLES"},
		"without the mutex":     {addThree},
		"has DDL":               {mutex, stagedRow, addThree},
		"with another":          {mutex, detach, "ALTER TABLE s.stage_x DETACH PARTITION p2 INTO s.u"},
		"with a DROP":           {mutex, detach, drop},
	} {
		r.expectViolation(r.commit(statements...), want)
	}
	_, err := r.db.ExecContext(t.Context(), stagedRow)
	r.expectViolation(err, "outside a transaction")
	for _, arg := range []any{"\xff", math.NaN(), math.Inf(1), time.Unix(0, 1).UTC(), time.Unix(0, 0).In(time.FixedZone("", 3600))} {
		_, err := r.value("SELECT n FROM s.t WHERE k = ?", arg)
		r.expectViolation(err, "cannot be bound")
	}
	for want, args := range map[string][]any{"expected 1 arguments": {1, 2}, "unsupported type": {[]int64{1}}, "would be ignored": {sql.Named("k", 1)}} {
		_, err := r.value("SELECT n FROM s.t WHERE k = ?", args...)
		r.expect(err, want)
	}
	_, err = r.db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true})
	r.expect(err, "read-only")
}

func TestPartitionsWaitAndDetachLater(t *testing.T) {
	r := newRig(t)
	load, err := r.begin(stagedRow)
	r.expect(err, "")
	r.expect(r.commit(mutex, addThree), db2test.Deadlock)
	r.expect(r.commit(mutex, detach), db2test.Deadlock)
	r.expect(r.commit(mutex, "ALTER TABLE s.stage_x DETACH PARTITION p2 INTO s.bg_detached_2"), "")
	r.expect(load.Commit(), "")
	r.expect(r.commit(mutex, detach), "SQL20251N")

	const state = "SELECT TYPE FROM SYSCAT.TABLES WHERE TABNAME = 'BG_DETACHED_2' WITH UR"
	r.expectValue(state, []byte("L"))
	r.expect(r.commit(mutex, "DROP TABLE s.bg_detached_2"), "SQL20285N")
	r.expectValue(state, []byte("T"))
	r.expect(r.commit(mutex, "DROP TABLE s.bg_detached_2"), "")
}

func TestADeadlockLetsHalfATransactionCommit(t *testing.T) {
	r := newRig(t)
	tx, err := r.begin("DELETE FROM s.t WHERE k = 'a'")
	r.expect(err, "")
	r.server.FailNext("DELETE", db2test.Deadlock)
	for _, want := range []string{db2test.Deadlock, ""} {
		_, err := tx.ExecContext(t.Context(), "DELETE FROM s.t WHERE k = 'b'")
		r.expect(err, want)
	}
	r.expect(tx.Commit(), "")
	r.expectValue("SELECT k FROM s.t", []byte("a"))
}

func TestALostCommit(t *testing.T) {
	for applied, left := range map[bool]int64{true: 0, false: 2} {
		t.Run(fmt.Sprint(applied), func(t *testing.T) {
			r := newRig(t)
			r.server.LoseNextCommit("DELETE", applied)
			r.expect(r.commit("DELETE FROM s.t"), db2test.ConnectionLost)
			_, err := r.value("SELECT COUNT(*) FROM s.t")
			r.expectViolation(err, "after its commit failed")
			r.db.SetMaxIdleConns(0)
			r.expectValue("SELECT COUNT(*) FROM s.t", left)
		})
	}
}

func TestTheDriversHabits(t *testing.T) {
	r := newRig(t)
	tx, err := r.begin()
	r.expect(err, "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.server.Intercept(func(db2test.Step) db2test.Fault { cancel(); return db2test.Fault{} })
	_, err = tx.ExecContext(ctx, "UPDATE s.t SET d = 1.5, b = BLOB(CAST(? AS CLOB(70000 OCTETS)))", strings.Repeat("x", 65_535))
	r.expect(err, context.Canceled.Error())
	r.expect(tx.Commit(), "")
	r.expectValue("SELECT d FROM s.t", []byte("1.5"))
	r.expectValue("SELECT LENGTH(b) FROM s.t", int32(65_535))
	r.expectValue("SELECT b FROM s.t", nil)
	_, err = r.value("SELECT n FROM s.t WHERE b = ?", make([]byte, 256))
	r.expect(err, "CLI0109E")
	_, err = r.value("SELECT n FROM s.t WHERE k = ?", strings.Repeat("x", 65))
	r.expect(err, "SQL0302N")
	_, err = r.value("SELECT b AS BG_PADDED FROM s.t")
	r.expectViolation(err, "the driver allocates")
}
