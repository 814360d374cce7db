package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestBacklogFillsBuckets(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		setting       string
		buckets, size int
		origin        string
	}{{"", 3, 20_000, "the default"}, {"5000", 6, 5000, "BUCKETGATE_BUCKET_SIZE"}} {
		t.Run(fmt.Sprint(c.size), func(t *testing.T) {
			onEachDatabase(t, func(s *site) {
				s.set("LOADERS=1", "BUCKET_SIZE="+c.setting)
				s.publish("sales", sales(c.buckets*c.size)...)
				s.start("run", "--drain").wait(0).expectOutput(fmt.Sprintf(`"bucket_size":"%d","from":%q`, c.size, c.origin))
				s.expect("SELECT COUNT(*), MIN(row_count), MAX(row_count) FROM ctrl_bucket", fmt.Sprint(c.buckets, c.size, c.size))
				s.expect("SELECT DISTINCT status FROM ctrl_bucket", "deleted")
				s.expectSalesOnce(c.buckets * c.size)
			})
		})
	}
}

func TestSetReachesEveryGatewayFromItsNextBucket(t *testing.T) {
	onEachDatabase(t, func(s *site) {
		s.set("BUCKET_SIZE=1000")
		gateways := []*process{s.gateway(), s.gateway()}
		s.run("set", "sales", "bucket-size", "10")
		s.await("SELECT bucket_size FROM ctrl_gateway", "10, 10")
		const hidden = "BUCKETGATE_BUCKET_SIZE=1000 has no effect: bucketgate set says 10"
		s.start("status").wait(0).expectOutput("bucket size 10 (bucketgate set)", hidden)
		s.publish("sales", sales(300)...)
		// Each gateway may still have an open bucket.
		s.await("SELECT COUNT(*) FROM ctrl_feed WHERE message_count > 280", "1")
		s.expect("SELECT DISTINCT row_count FROM ctrl_bucket WHERE status <> 'loading'", "10")

		s.run("set", "sales", "bucket-size", "--clear")
		s.await("SELECT bucket_size, size_origin FROM ctrl_gateway", "1000 BUCKETGATE_BUCKET_SIZE, 1000 BUCKETGATE_BUCKET_SIZE")
		if status := s.run("status"); strings.Contains(status, "no effect") {
			s.t.Errorf("a cleared size still hides the environment's:\n%s", status)
		}
		for _, gateway := range gateways {
			gateway.stop()
			gateway.expectOutput(hidden)
		}
	})
}

func TestBucketsThatCloseByAgeAreNoted(t *testing.T) {
	t.Parallel()
	const note = "buckets close by age"
	s := sqliteSite(t)
	s.set("BUCKET_SIZE=10")
	s.publish("sales", sales(10)...)
	if output := s.start("run", "--drain").wait(0).output() + s.run("status"); strings.Contains(output, note) {
		t.Errorf("a full bucket is noted:\n%s", output)
	}
	s.set("BUCKET_MAX_AGE=50ms")
	s.publish("sales", sales(1)...)
	s.gateway().awaitLog(note)
	s.awaitStatus(0, note)
}

func TestAutoChangesTheSizeUnderABacklog(t *testing.T) {
	t.Parallel()
	s := postgresSite(t)
	s.set("BUCKET_SIZE=auto", "BUCKET_AUTO_START=100", "ROLES=loader")
	s.run("run", "--drain")
	// A trial lasts a quarter of a second, which the backlog must outlast on any machine.
	s.exec(`CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.05); RETURN NULL; END';
		CREATE TRIGGER dawdle AFTER INSERT ON ctrl_bucket FOR EACH ROW EXECUTE FUNCTION dawdle()`)
	s.publish("sales", sales(4000)...)
	s.set("ROLES=")
	s.run("run", "--drain")
	s.expect("SELECT MIN(row_count), COUNT(DISTINCT row_count) > 1 FROM ctrl_bucket WHERE row_count = bucket_size", "100 true")
	s.expectSalesOnce(4000)
}
