package notify

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/bucketgate/bucketgate/gateway/internal/base/config"
	"github.com/bucketgate/bucketgate/sink/alert"
)

func TestAWebhooksAnswerDecidesWhatBecomesOfANotification(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Query().Get("status"))
		w.Header().Set("Location", "/?status=200")
		w.WriteHeader(status)
	}))
	defer server.Close()
	for status, want := range map[int]string{200: "sent", 204: "sent", 302: "retried", 400: "unwanted", 401: "retried", 429: "retried", 503: "retried"} {
		got := "retried"
		if err := Webhook(config.NewSecret(server.URL+"/?status="+strconv.Itoa(status)))(t.Context(), alert.Notification{}); err == nil {
			got = "sent"
		} else if errors.Is(err, alert.ErrUnwanted) {
			got = "unwanted"
		}
		if got != want {
			t.Errorf("after %d it is %s, want %s", status, got, want)
		}
	}
}

func TestAWebhooksErrorsHideItsAddress(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	host := server.Listener.Addr().String()
	for _, scheme := range []string{"http", "https"} {
		err := Webhook(config.NewSecret(scheme+"://hush:hush@"+host+"/hush?key=hush"))(t.Context(), alert.Notification{})
		if err == nil || strings.Contains(err.Error(), "hush") || strings.Contains(err.Error(), host) {
			t.Errorf("over %s the error is %v", scheme, err)
		}
	}
}
