package db2

import (
	"errors"
	"testing"
)

func TestWhichErrorsARowCauses(t *testing.T) {
	const inTrigger = `{09000} SQL0723N An error occurred in a triggered SQL statement in trigger "DW.T". ` +
		`Information returned for the error includes SQLCODE `
	for message, want := range map[string]bool{
		"{23513} SQL0545N A row does not satisfy a check constraint.":      true,
		"{U0001} SQL0438N Application raised error.":                       true,
		inTrigger + `"-803", SQLSTATE "23505" and message tokens "1|DW.A"`: true,
		inTrigger + `"-289", SQLSTATE "57011" and message tokens "SPACE"`:  false,
		"{22525} SQL0327N The row is outside every data partition.":        false,
	} {
		if got := (db2{}).RefusesRow(explain(errors.New("SQLExecute: " + message))); got != want {
			t.Errorf("%s: got %v", message, got)
		}
	}
}
