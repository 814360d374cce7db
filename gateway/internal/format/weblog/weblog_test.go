package weblog_test

import (
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/format/formattest"
)

const (
	requests = `
format: weblog
columns: {user: text(9), time: timestamp, method: text(4), path: text(20), protocol: text(9), status: int, bytes: int, agent: text(9)}`
	declaredLog = `
format:
  weblog:
    log_format: '%v:%p %a [%{%d.%m.%Y %H:%M}t] %m %U%q %>s 100%% \"%{X-Request-Id}i\" %D'
columns: {port: int, time: timestamp, path: text(9), query: text(9), id: {type: text(9), from: X-Request-Id}, microseconds: int}`
	logStart = `host - - [01/Jul/1995:00:00:01 -0400] `
)

func TestCommonAndCombinedLogs(t *testing.T) {
	const at = ",1995-07-01T04:00:01Z,"
	formattest.WantMessages(t, requests,
		logStart+`"GET /a HTTP/1.0" 200 6245`, at+"GET,/a,HTTP/1.0,200,6245,",
		`::1 - ann b [01/Jul/1995:00:00:01 -0400] "GET /a b" 304 - `, "ann b"+at+"GET,/a b,,304,,",
		logStart+`"GET /\"a\\ HTTP/2.0" 200 1 "-" "x \"y\"" "10.0.0.1"`, at+`GET,/"a\,HTTP/2.0,200,1,x "y"`,
		logStart+`"GET /a"b HTTP/1.0" 200 1`, at+`GET,/a"b,HTTP/1.0,200,1,`,
		logStart+`"\x16\x03 x" 400 0`, at+`,\x16\x03 x,,400,0,`,
		logStart+`"-" 408 0`, at+",,,408,0,",
		logStart+`"GET /a HTTP/1.0" 200 1 "-" "cut`, `!no "\"" follows its agent`,
		logStart+`"GET /a HT`, "!set the format's log_format",
		logStart+"\"GET /\" 200 1\n"+logStart, "!one line")
}

func TestDeclaredLogFormat(t *testing.T) {
	formattest.WantMessages(t, declaredLog,
		`shop:443 ::1 [02.03.2026 10:00] GET /a?b=1 200 100% "r 1" 17`, "443,2026-03-02T10:00:00Z,/a,?b=1,r 1,17",
		`shop:443 ::1 [02.03.2026 10:00] GET /a 200 100% "-" 17`, "443,2026-03-02T10:00:00Z,/a,,,17",
		`shop:443 ::1 [02.03.2026 10:00] GET /a 200 100% "-" 17 18`, `!it goes on with " 18"`,
		logStart, "!does not match")
}

func FuzzWeblog(f *testing.F) {
	formattest.FuzzFiles(f, []string{formattest.TillsLog, requests, declaredLog},
		logStart+`"GET /\"a HTTP/1.0" 200 1 "-" "x"`, `shop:443 ::1 [02.03.2026 10:00] GET /a?b=1 200 100% "r" 17`)
}
