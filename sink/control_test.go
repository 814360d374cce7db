package sink

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualNamesEveryControlColumn(t *testing.T) {
	manual, err := os.ReadFile("../docs/tables.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, table := range controlTables {
		_, section, _ := strings.Cut(string(manual), "### "+table.Name+"\n")
		section, _, _ = strings.Cut(section, "\n#")
		for _, c := range table.Columns {
			if !strings.Contains(section, "`"+c.Name+"`") {
				t.Errorf("docs/tables.md does not name %s under %s", c.Name, table.Name)
			}
		}
	}
}
