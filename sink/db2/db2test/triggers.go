package db2test

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var (
	createTriggerShape = shape(`CREATE TRIGGER <table> AFTER (INSERT|UPDATE|DELETE) ON <table> ` +
		`REFERENCING((?: OLD TABLE AS \w+)?(?: NEW TABLE AS \w+)?) FOR EACH STATEMENT ((?:INSERT INTO|UPDATE) .*)`)
	dropTriggerShape = shape(`DROP TRIGGER <table>`)
	restartShape     = shape(`ALTER TABLE <table> ALTER COLUMN <name> RESTART WITH (\d+) SET ORDER`)
	lockTableShape   = shape(`LOCK TABLE <table> IN SHARE MODE`)

	// captureTable matches the tables of a capture. They are in an application's database, which has no mutex row.
	captureTable = regexp.MustCompile(`\."BG_(?:CHANGES|CAPTURE)_`)
)

// createTrigger puts the action in a function with the trigger's name. As in Db2, it runs with its creator's rights.
func createTrigger(m []string) (string, error) {
	name, event, table, transitions, action := m[1], m[2], m[3], m[4], parse(m[5])
	if event == "INSERT" && strings.Contains(transitions, " OLD TABLE") ||
		event == "DELETE" && strings.Contains(transitions, " NEW TABLE") {
		return "", fail("SQL0696N", "The trigger %s names a transition table that its event does not have.", name)
	}
	if err := action.checkClauses(); err != nil {
		return "", err
	}
	// Db2 fires triggers in the order of their creation, and PostgreSQL in the order of their names.
	inOrder := fmt.Sprint("created_", time.Now().UnixNano())
	body := "BEGIN " + translateQuery(action.text) + "; RETURN NULL; END"
	return fmt.Sprintf("CREATE FUNCTION %[1]s() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS %s; "+
		"CREATE TRIGGER %s AFTER %s ON %s REFERENCING%s FOR EACH STATEMENT EXECUTE FUNCTION %[1]s(); "+
		"COMMENT ON FUNCTION %[1]s() IS %[7]s",
		toPostgres(name), literal(body), inOrder, event, toPostgres(table), transitions, literal(m[0])), nil
}

func dropTrigger(m []string) (string, error) {
	return "DROP FUNCTION " + toPostgres(m[1]) + "() CASCADE", nil
}

func restartIdentity(m []string) (string, error) {
	return toPostgres(strings.TrimSuffix(m[0], " SET ORDER")), nil
}
