package e2e

import (
	"strings"
	"testing"
)

func TestCommandsShareTheEmbeddedQueueWithAGateway(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("NATS_URL=", "BUCKET_SIZE=10")
	messages := sales(20)
	s.publish("sales", messages[:10]...)
	gateway := s.gateway()
	s.publish("sales", messages[10:]...)
	s.await("SELECT COUNT(DISTINCT txn_id) FROM fact_sales", "20")
	s.await("SELECT COUNT(*) FROM ctrl_gateway", "1")
	s.start("status").wait(0).expectOutput("0 waiting")
	s.run("check")
	s.run("run", "--drain")

	s.set("HTTP_ADDR=" + gateway.httpAddr())
	s.run("status", "--probe")
	s.start("run").wait(2).expectOutput("BUCKETGATE_HTTP_ADDR")
	gateway.stop()
}

func TestPublishSendsLinesOfAnyLength(t *testing.T) {
	t.Parallel()
	s := sqliteSite(t)
	s.set("NATS_URL=")
	messages := sales(2)
	long := strings.Replace(messages[1], "{", `{"note":"`+strings.Repeat("x", 3<<20)+`",`, 1)
	s.publish("sales", messages[0]+"\r", "\r", "", long, "bad\r", "")
	s.run("run", "--drain")
	s.expect("SELECT txn_id FROM fact_sales ORDER BY txn_id", "1, 2")
	s.expect("SELECT CAST(payload AS TEXT) FROM ctrl_reject", "bad")

	file := s.write("huge.jsonl", messages[0]+"\n"+strings.Repeat("x", 9<<20)+"\n"+messages[1])
	s.start("publish", "sales", file).wait(1).expectOutput("published 1 message ", "line 2 of "+file, "max_payload")
}
