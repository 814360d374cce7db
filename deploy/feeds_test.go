package deploy_test

import (
	"testing"

	"github.com/bucketgate/bucketgate/schema"
)

func TestExampleFeedsAreValid(t *testing.T) {
	for _, folder := range []string{"nats-postgres/feeds", "mq-db2/feeds"} {
		if feeds, err := schema.Load(folder); err != nil || len(feeds) == 0 {
			t.Errorf("%s: %d feeds, error %v", folder, len(feeds), err)
		}
	}
}
