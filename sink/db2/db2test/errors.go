package db2test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// failure is an error whose text has the format of IBM's driver.
type failure struct{ message, text string }

func fail(message, format string, values ...any) *failure {
	return &failure{message, fmt.Sprintf(format, values...)}
}

func (f *failure) Error() string {
	state := cmp.Or(states[f.message], "58004")
	return fmt.Sprintf("SQLExecute: {%s} [IBM][CLI Driver][DB2/LINUXX8664] %s  %s  SQLSTATE=%[1]s\n", state, f.message, f.text)
}

var states = map[string]string{
	Deadlock: "40001", ConnectionLost: "08001", "SQL30082N": "08001", "SQL30061N": "08004",
	"SQL0803N": "23505", "SQL0104N": "42601", "SQL0204N": "42704", "SQL0601N": "42710",
	"SQL0327N": "22525", "SQL20285N": "55057", "SQL0964C": "57011", "SQL0551N": "42501",
	"SQL0545N": "23513", "SQL0530N": "23503", "SQL0407N": "23502", "SQL0433N": "22001",
	"SQL0413N": "22003", "CLI0109E": "22001", "SQL0302N": "22001", "SQL20576N": "08001",
	"SQL1336N": "08001",
}

// messages maps PostgreSQL's SQLSTATEs to Db2's message ids.
var messages = map[string]string{
	"55P03": Deadlock, "40P01": Deadlock, "57P01": ConnectionLost, "57P03": ConnectionLost,
	"28P01": "SQL30082N", "28000": "SQL30082N", "3D000": "SQL30061N", "23505": "SQL0803N",
	"42P07": "SQL0601N", "42710": "SQL0601N", "42P06": "SQL0601N", "42P01": "SQL0204N",
	"3F000": "SQL0204N", "42703": "SQL0206N", "21000": "SQL0788N", "23514": "SQL0545N",
	"22003": "SQL0413N", "22007": "SQL0180N", "22008": "SQL0181N", "22P02": "SQL0420N",
	"23502": "SQL0407N", "22012": "SQL0801N", "42P18": "SQL0418N", "42501": "SQL0551N",
	"23503": "SQL0530N",
}

func fromPostgres(err error) *failure {
	pg, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case !answered:
		return fail(ConnectionLost, "A communication error has been detected.")
	case pg.Code == "P0001": // raised by catalog.sql
		message, text, _ := strings.Cut(pg.Message, " ")
		return &failure{message, text}
	case strings.HasPrefix(pg.ConstraintName, "pg_"): // two transactions created the same name
		return &failure{"SQL0601N", pg.Detail}
	case strings.HasPrefix(pg.ConstraintName, lengthConstraint):
		return fail("SQL0433N", "A value is too long for %s.", pg.TableName)
	default:
		return &failure{cmp.Or(messages[pg.Code], "SQL0104N"), pg.Message}
	}
}
