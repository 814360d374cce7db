package deploy_test

import (
	"path/filepath"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/builtin"
)

func TestExampleFeedsAreValid(t *testing.T) {
	t.Setenv("ORDERS_DATABASE_URL", "sqlite:shop.db")
	folders, err := filepath.Glob("*/feeds")
	if err != nil || len(folders) == 0 {
		t.Fatalf("found no example: %v", err)
	}
	for _, folder := range folders {
		if _, err := builtin.Parser.Load(folder); err != nil {
			t.Errorf("%s: %v", folder, err)
		}
	}
}
