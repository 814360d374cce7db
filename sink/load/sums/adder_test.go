package sums

import (
	"math"
	"testing"

	"github.com/bucketgate/bucketgate/schema/value"
)

func TestATotalIsExactBeyond64Bits(t *testing.T) {
	most, least := value.FromInt(math.MaxInt64), value.FromInt(math.MinInt64)
	for want, values := range map[string][]value.Value{
		"276701161105643274.21":    {most, most, {}, most},
		"-276701161105643274.24":   {least, least, least},
		"-0.02":                    {most, most, least, least},
		"-999999999999999999999.9": {value.FromText([]byte("-100000000000000000000000")), value.FromInt(10)},
	} {
		var sum total
		for _, v := range values {
			sum.add(v)
		}
		if got := sum.amount(2).String(); got != want {
			t.Errorf("the sum is %s, want %s", got, want)
		}
	}
}
