package config

import (
	"math"
	"runtime/debug"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/bucketgate/bucketgate/schema"
)

func TestBucketsFitTheContainersMemory(t *testing.T) {
	const mib = 1 << 20
	plain, own := &schema.Feed{}, &schema.Feed{Bucket: schema.Limits{MaxBytes: 100 * mib}}
	for name, c := range map[string]struct {
		container, goLimit int64 // zero for none
		setting            string
		feeds              []*schema.Feed
		wantLimit          int64
		wantBytes          schema.ByteSize
		wantWarning        bool
	}{
		"no limit":            {feeds: []*schema.Feed{plain}, wantLimit: math.MaxInt64, wantBytes: 64 * mib},
		"ample":               {container: 1000 * mib, feeds: []*schema.Feed{plain}, wantLimit: 900 * mib, wantBytes: 64 * mib},
		"many feeds":          {container: 1000 * mib, feeds: []*schema.Feed{plain, plain, own}, wantLimit: 900 * mib, wantBytes: 25 * mib},
		"GOMEMLIMIT is first": {container: 1000 * mib, goLimit: 120 * mib, feeds: []*schema.Feed{plain}, wantLimit: 120 * mib, wantBytes: 20 * mib},
		"set by a feed":       {container: 200 * mib, feeds: []*schema.Feed{own}, wantLimit: 180 * mib, wantBytes: 64 * mib, wantWarning: true},
		"set by a variable": {
			container: 200 * mib, setting: "50MiB", feeds: []*schema.Feed{plain}, wantLimit: 180 * mib, wantBytes: 50 * mib, wantWarning: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
			t.Setenv("GOMEMLIMIT", "")
			if c.goLimit > 0 {
				t.Setenv("GOMEMLIMIT", schema.ByteSize(c.goLimit).String())
				debug.SetMemoryLimit(c.goLimit) // as the runtime does at its start
			}
			container := func() (uint64, error) { return 0, memlimit.ErrNoLimit }
			if c.container > 0 {
				container = memlimit.Limit(uint64(c.container))
			}
			core, warnings := observer.New(zap.WarnLevel)
			s := mustLoad(t, "BUCKET_MAX_BYTES="+c.setting)
			s.limitMemory(container, c.feeds, zap.New(core))
			equal(t, "Go's limit", debug.SetMemoryLimit(-1), c.wantLimit)
			equal(t, "bucket bytes", s.BucketMaxBytes, c.wantBytes)
			equal(t, "warned", warnings.Len() > 0, c.wantWarning)
		})
	}
}
