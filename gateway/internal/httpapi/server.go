// Package httpapi serves a gateway's health and metrics.
package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

const (
	requestTimeout = 10 * time.Second
	probeTimeout   = 3 * time.Second
)

// Gateway is what the pages report on.
type Gateway struct {
	Feeds    []*schema.Feed
	Store    *sink.Store
	Sources  map[string]source.Source // by feed name; empty without the loader role
	Problems func() []string
}

// Serve answers on listener until stop is called.
func Serve(listener net.Listener, g Gateway, log *zap.Logger) (stop func()) {
	server := &http.Server{Handler: routes(g), ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, ErrorLog: zap.NewStdLog(log)}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server has stopped", zap.Error(err))
		}
	}()
	log.Info("serving /healthz, /readyz and /metrics", zap.Stringer("addr", listener.Addr()))
	return func() {
		_ = server.Close() // the process is ending
		<-stopped
	}
}

func routes(g Gateway) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{g}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	// A restart mends no outage, so liveness asks neither the database nor the queue.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if problems := g.Problems(); len(problems) > 0 {
			answer(w, http.StatusServiceUnavailable, problems...)
			return
		}
		answer(w, http.StatusOK, "ready")
	})
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, "Bucketgate", "/healthz", "/readyz", "/metrics")
	})
	return mux
}

func answer(w http.ResponseWriter, status int, lines ...string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	fmt.Fprintln(w, strings.Join(lines, "\n"))
}

// Probe asks the gateway that listens on addr, on this machine, whether it is alive.
func Probe(ctx context.Context, addr string) error {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return err
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(host, port)+"/healthz", nil)
	if err != nil {
		return err
	}
	withoutProxy := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: probeTimeout}
	response, err := withoutProxy.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL, response.Status)
	}
	return nil
}
