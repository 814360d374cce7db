package natsjs

import (
	"encoding/json"
	"slices"
	"testing"

	st "github.com/bucketgate/bucketgate/gateway/internal/source/sourcetest"
)

func TestPullsFollowTheBucketSize(t *testing.T) {
	r := newRig(t, limits)
	st.Publish(t, r, st.Numbers(1, 2*maxPull))
	requests, err := r.js.Conn().SubscribeSync("$JS.API.CONSUMER.MSG.NEXT.>")
	st.Must(t, err)
	st.Must(t, r.js.Conn().Flush())

	s := st.Open(t, r, 10)
	s.Fill(10)
	s.Cut()
	s.Fill(maxPull)

	var counts []int
	for !slices.Contains(counts, maxPull) {
		m, err := requests.NextMsg(answerTimeout)
		if err != nil {
			t.Fatalf("pulls of %v, and none of %d for a large bucket: %v", counts, maxPull, err)
		}
		var pull struct{ Batch int }
		st.Must(t, json.Unmarshal(m.Data, &pull))
		counts = append(counts, pull.Batch)
	}
	if counts[0] != minPull {
		t.Errorf("pulls of %v; want %d first, for a small bucket", counts, minPull)
	}
}
