package sizing

import (
	"testing"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/base/config"
	"github.com/bucketgate/bucketgate/schema"
)

func TestSetBeatsTheFeedFileWhichBeatsTheEnvironment(t *testing.T) {
	for _, c := range []struct {
		environment     string
		file, set, want schema.BucketSize
		origin, warning string
	}{
		{"", 0, 0, 20_000, "the default", ""},
		{"10", 0, 0, 10, "BUCKETGATE_BUCKET_SIZE", ""},
		{"", 20, 0, 20, "the feed file", ""},
		{"20", 20, 0, 20, "the feed file", ""},
		{"10", 20, 0, 20, "the feed file", "BUCKETGATE_BUCKET_SIZE=10 has no effect: the feed file says 20"},
		{"10", 20, 30, 30, "bucketgate set", "BUCKETGATE_BUCKET_SIZE=10 has no effect: bucketgate set says 30"},
		{"10", 0, schema.AutoSize, schema.AutoSize, "bucketgate set", "BUCKETGATE_BUCKET_SIZE=10 has no effect: bucketgate set says auto"},
	} {
		t.Setenv("BUCKETGATE_BUCKET_SIZE", c.environment)
		settings, err := config.Load()
		if err != nil {
			t.Fatal(err)
		}
		got := Limits(settings, &schema.Feed{Bucket: schema.Limits{Size: c.file}}, c.set)
		if got.Size != c.want || got.Origin != c.origin || got.Warning != c.warning {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestTheReportedSizeIsTheLoaders(t *testing.T) {
	sizes := New(&config.Settings{BucketSize: 10}, &schema.Feed{}, zap.NewNop())
	if got, _ := sizes.Current(20); got.Size != 20 {
		t.Errorf("before the loader has looked: %d, want 20", got.Size)
	}
	sizes.Next(30)
	if got, _ := sizes.Current(20); got.Size != 30 {
		t.Errorf("after a stale read of what is set: %d, want the loader's 30", got.Size)
	}
}
