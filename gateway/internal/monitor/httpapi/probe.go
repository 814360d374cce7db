package httpapi

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

const probeTimeout = 3 * time.Second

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
