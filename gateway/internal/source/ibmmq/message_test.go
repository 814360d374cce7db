package ibmmq_test

import (
	"testing"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/gateway/internal/source/ibmmq/mqsim"
	"github.com/bucketgate/bucketgate/gateway/mq"
)

func TestMessagesThatShareAnIDHaveTheirOwnReceipts(t *testing.T) {
	r := newRig(t, mqsim.Config{}, 1)
	base := mqsim.Message{Descriptor: mq.Descriptor{PutDate: "20260101", PutTime: "12000000"}, Payload: []byte("T1,5")}
	id, date, clock, payload := base, base, base, base
	id.ID[23], date.PutDate, clock.PutTime, payload.Payload = 1, "20260102", "12000001", []byte("T1,6")
	r.Put(queue, base, id, date, clock, payload)

	got := r.receive(r.open(), 5).messages
	receipts := map[bucketer.Receipt]bool{}
	for _, m := range got {
		receipts[m.Receipt] = true
	}
	equal(t, "distinct receipts", len(receipts), 5)
	// Stored digests must still match after an upgrade.
	equal(t, "former digest", got[0].Receipt.Seq, 0x049661d1c6ab4f53)
	equal(t, "content", got[0].Receipt.Digest.Content(), 0xf94580e0874f7e29)
}
