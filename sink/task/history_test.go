package task

import (
	"encoding/json"
	"testing"

	"github.com/bucketgate/bucketgate/schema"
)

func TestJSONOfAStatus(t *testing.T) {
	got, err := json.Marshal(Status{Name: "nightly", Schedule: "every 1h", Kind: schema.Job})
	const want = `{"name":"nightly","schedule":"every 1h","runs":0,"failures":0}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
