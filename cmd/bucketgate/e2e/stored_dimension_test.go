package e2e

import "testing"

func TestAnUpgradeLogsWhatADimensionGotAfterAnAdministratorRanThePlan(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.openStored("testdata/stored/0.1.0")
		s.exec(s.run("schema", "plan"))
		s.exec("UPDATE dim_stock SET title = 'barley', bg_bucket_id = 99 WHERE id = 1") // as a gateway of 0.1.0 would
		s.run("schema", "apply")
		s.expect("SELECT title FROM bg_log_dim_stock WHERE id = 1 ORDER BY bg_bucket_id", "rye, barley")
	})
}
