package bucketer_test

import (
	"crypto/sha256"
	"testing"

	"github.com/bucketgate/bucketgate/bucketer"
	"github.com/bucketgate/bucketgate/schema"
)

func TestAKeyKeepsItsStoredFormWhenItsColumnIsWidened(t *testing.T) {
	sum := sha256.Sum256([]byte("pay\x00T1\x00100\x00"))
	for _, columnType := range []string{"int", "bigint", "decimal(19,0)", "decimal(21,2)", "decimal(38,19)"} {
		feed, err := schema.ParseDefinition("name: pay\ndedupe: {key: [till, slip], within: 1h}\ncolumns:\n  till: text(4)\n  slip: " + columnType)
		if err != nil {
			t.Fatal(err)
		}
		converter := feed.Converter(1)
		slip, err := converter.Convert([]byte("100"))
		if err != nil {
			t.Fatal(err)
		}
		b := bucketer.New(feed, schema.Limits{})
		b.AddRows(bucketer.Receipt{}, 0, []schema.Row{{schema.TextValue([]byte("T1")), slip, schema.IntValue(0)}}, false)
		if keys := b.Keys(); len(keys) != 1 || keys[0] != bucketer.Digest(sum[:]) {
			t.Errorf("as %s the keys are %x", columnType, keys)
		}
	}
}
