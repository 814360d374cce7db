package schema

import "testing"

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
