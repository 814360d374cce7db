package jsonfmt_test

import (
	"flag"
	"os"
	"testing"
)

// TestMain seeds the properties. The flag -rapid.seed still picks another seed.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
