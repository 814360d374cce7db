package migrate

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualNamesEveryControlTableAndEveryColumnThatUsersQuery(t *testing.T) {
	manual, err := os.ReadFile("../../docs/tables.md")
	if err != nil {
		t.Fatal(err)
	}
	_, internal, _ := strings.Cut(string(manual), "\n## Internal tables\n")
	for _, table := range controlTables {
		if strings.Contains(internal, "\n- `"+table.Name+"`: ") {
			continue
		}
		_, section, _ := strings.Cut(string(manual), "### "+table.Name+"\n")
		section, _, _ = strings.Cut(section, "\n#")
		for _, c := range table.Columns {
			if !strings.Contains(section, "`"+c.Name+"`") {
				t.Errorf("docs/tables.md does not name %s under %s", c.Name, table.Name)
			}
		}
	}
}
