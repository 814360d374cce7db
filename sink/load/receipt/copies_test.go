package receipt

import (
	"testing"
	"time"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
)

func TestAnArchiveOfTheFirstReleaseMatchesWhatWasLoadedAgain(t *testing.T) {
	resent, other := bucketer.Receipt{Digest: bucketer.Digest{1, 15: 1}}, bucketer.Receipt{Digest: bucketer.Digest{2}}
	archived := bucketer.New(&schema.Feed{}, schema.Limits{})
	archived.AddShed(resent, 0)
	archived.AddShed(other, 0)
	var loaded bucketer.Receipts
	loaded.Add(bucketer.TokenReceipt([8]byte{7}, [8]byte{8}, resent.Digest, time.Time{}))
	if copies := CopiesAmong(&loaded, archived); !copies.Contains(resent) || copies.Contains(other) {
		t.Errorf("the copies are %+v", copies)
	}
}
