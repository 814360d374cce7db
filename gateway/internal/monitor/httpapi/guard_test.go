package httpapi

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/base/config"
)

// These requests are values, and reach no network.
func request(t *testing.T, change func(*http.Request)) *http.Request {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:8080/", nil)
	r.RemoteAddr = "127.0.0.1:50000"
	change(r)
	return r
}

func TestWithoutATokenOnlyThisMachineIsTrusted(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*http.Request)
		trusted bool
	}{
		"loopback":              {func(*http.Request) {}, true},
		"localhost":             {func(r *http.Request) { r.Host = "LocalHost" }, true},
		"IPv6":                  {func(r *http.Request) { r.Host, r.RemoteAddr = "[::1]:8080", "[::1]:50000" }, true},
		"another machine":       {func(r *http.Request) { r.RemoteAddr = "192.0.2.7:50000" }, false},
		"another name":          {func(r *http.Request) { r.Host = "status.example:8080" }, false},
		"a name that is alike":  {func(r *http.Request) { r.Host = "localhost.example" }, false},
		"no name":               {func(r *http.Request) { r.Host = "" }, false},
		"a proxy":               {func(r *http.Request) { r.Header.Set("X-Forwarded-For", "127.0.0.1") }, false},
		"a proxy with HTTP/1.0": {func(r *http.Request) { r.ProtoMinor = 0 }, false},
	} {
		if got := (guard{}).trusts(request(t, c.change)); got != c.trusted {
			t.Errorf("%s: trusted is %t", name, got)
		}
	}
}

func TestWithATokenOnlyItIsTrusted(t *testing.T) {
	g := guard{config.NewSecret("open sesame")}
	for header, trusted := range map[string]bool{
		"": false, "Bearer ": false, "Bearer open": false, "open sesame": false, "Bearer open sesame": true, "bearer open sesame": true,
		"Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==": true, "Basic b3BlbiBzZXNhbWU6": false, // as the password, and as the user
	} {
		if got := g.trusts(request(t, func(r *http.Request) { r.Header.Set("Authorization", header) })); got != trusted {
			t.Errorf("%q: trusted is %t", header, got)
		}
	}
}
