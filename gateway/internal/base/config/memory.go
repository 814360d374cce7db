package config

import (
	"fmt"
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/base/display"
	"github.com/bucketgate/bucketgate/schema"
)

const (
	// bucketMemoryShare is how much of the memory limit the open buckets may take: 2 means half. The rest is
	// for messages on their way in, rows on their way out, and the garbage collector.
	bucketMemoryShare = 2
	// leastBucketBytes is as far as the default is lowered.
	leastBucketBytes schema.ByteSize = 1 << 20
)

// LimitMemory makes 90% of the container's memory limit Go's soft limit, unless GOMEMLIMIT is set,
// and fits the buckets of these feeds into whichever limit applies.
func (s *Settings) LimitMemory(feeds []*schema.Feed, log *zap.Logger) {
	s.limitMemory(memlimit.FromCgroup, feeds, log)
}

func (s *Settings) limitMemory(container memlimit.Provider, feeds []*schema.Feed, log *zap.Logger) {
	limit, err := memlimit.Set(memlimit.WithProvider(container))
	if err != nil {
		log.Debug("found no container's memory limit", zap.Error(err))
	}
	if limit == math.MaxInt64 {
		return
	}
	log.Info("memory is limited", zap.String("limit", display.Bytes(limit)))
	if s.Roles.Has(Loader) {
		s.fitBuckets(schema.ByteSize(limit), feeds, log)
	}
}

// fitBuckets lowers the default of a bucket's bytes as far as it must. A value that the user has set only gets a warning.
func (s *Settings) fitBuckets(limit schema.ByteSize, feeds []*schema.Feed, log *zap.Logger) {
	var own, others schema.ByteSize // the bytes of the feeds that set them, and how many do not
	for _, feed := range feeds {
		own += feed.Bucket.MaxBytes
		if feed.Bucket.MaxBytes == 0 {
			others++
		}
	}
	buckets := schema.ByteSize(s.Loaders + 1)
	room := limit / bucketMemoryShare / buckets // for one bucket of each feed
	if others > 0 && !s.IsSet("BUCKET_MAX_BYTES") {
		if fitting := max((room-own)/others/leastBucketBytes, 1) * leastBucketBytes; fitting < s.BucketMaxBytes {
			s.BucketMaxBytes = fitting
			log.Info("buckets are smaller than by default, to fit the memory limit", zap.Stringer("max_bytes", fitting))
		}
	}
	if wanted := own + others*s.BucketMaxBytes; wanted > room {
		log.Warn(fmt.Sprintf("full buckets take %s, more than half of the memory limit of %s, so the process may be killed; "+
			"lower BUCKETGATE_BUCKET_MAX_BYTES, the feeds' max_bytes or BUCKETGATE_LOADERS, or raise the limit",
			display.Bytes(wanted*buckets), display.Bytes(limit)))
	}
}
