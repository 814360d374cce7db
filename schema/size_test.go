package schema

import (
	"strings"
	"testing"
	"time"
)

const day = 24 * time.Hour

func TestParseAge(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "0s": 0, "0d": 0, "-5s": -5 * time.Second, "1.5µs": 1500, "2h30m": 150 * time.Minute,
		"7d": 7 * day, "010d": 10 * day, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour, "-1d12h": -36 * time.Hour, "100000d": 100_000 * day,
	} {
		if got, err := ParseAge(text); got != want || err != nil {
			t.Errorf("%q gives %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "30", "d", ".d", "1w", "1day", "1d12", "1d-1h", "1d1d", "1h1d", "1.2.3d", "213504d", "106751d24h"} {
		if got, err := ParseAge(text); err == nil || !strings.Contains(err.Error(), `"`+text+`" is not a length of time`) {
			t.Errorf("%q gives %s, %v", text, got, err)
		}
	}
}

func TestSizesReadAndPrint(t *testing.T) {
	for text, want := range map[string]string{"auto": "auto", "010": "10", "0": "", "-1": "", "5k": ""} {
		var size BucketSize
		if err := size.UnmarshalText([]byte(text)); (err != nil) != (want == "") || err == nil && size.String() != want {
			t.Errorf("%q gives %s rows, %v", text, size, err)
		}
	}
	for text, want := range map[string]string{"64MiB": "64MiB", "1.5 MiB": "1536KiB", "1kB": "1000B", "2TiB": "2TiB", "1EiB": "1048576TiB", "1ZiB": "", "1,5MiB": "", "0": ""} {
		var size ByteSize
		if err := size.UnmarshalText([]byte(text)); (err != nil) != (want == "") || err == nil && size.String() != want {
			t.Errorf("%q gives %s, %v", text, size, err)
		}
	}
}
