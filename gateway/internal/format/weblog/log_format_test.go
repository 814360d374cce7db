package weblog

import "testing"

func FuzzLogFormat(f *testing.F) {
	f.Add(`%h %l %u %t \"%r\" %>s %!200{Referer}i %U%q 1%%`)
	f.Fuzz(func(t *testing.T, text string) {
		fields, err := parseLogFormat(text)
		for i, field := range fields {
			if err != nil || (field.Name == "") != (i == len(fields)-1) {
				t.Fatalf("%+v, %v", fields, err)
			}
		}
	})
}
