package bucketer

import (
	"crypto/sha256"
	"math"
	"strconv"
	"testing"
)

// Each residue of the sequence stands for a sender that takes turns with others, and must get its share.
func TestASampleIsUniformWhateverTheTrafficRepeats(t *testing.T) {
	const each = 10_000
	for name, receiptOf := range map[string]func(n int) Receipt{
		"sequence": func(n int) Receipt { return Receipt{Scope: "s", Seq: uint64(n + 1)} },
		"digest": func(n int) Receipt {
			sum := sha256.Sum256([]byte(strconv.Itoa(n)))
			return Receipt{Digest: Digest(sum[:])}
		},
	} {
		for _, share := range []float64{0.01, 0.25, 0.9, 1} {
			for _, period := range []int{1, 2, 4, 10} {
				kept := make([]float64, period)
				for n := range each * period {
					if Sample(share).Keeps(receiptOf(n)) {
						kept[n%period]++
					}
				}
				for residue, got := range kept {
					if deviation := math.Sqrt(each * share * (1 - share)); math.Abs(got-each*share) > 4*deviation {
						t.Errorf("%s: a share of %v keeps %v of %d at %d modulo %d", name, share, got, each, residue, period)
					}
				}
			}
		}
	}
}
