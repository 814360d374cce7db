package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/bucketgate/bucketgate/scripts/internal/servers"
)

// watchInterval gives the request rate of ten open status pages.
const watchInterval = 200 * time.Millisecond

// watched is the deliver trial while the status page is being polled.
func watched(ctx context.Context, r *rig) (sample, error) {
	addr, err := servers.FreeAddress(ctx)
	if err != nil {
		return sample{}, err
	}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	reports := 0
	watcher.Go(func() {
		for ticks := time.Tick(watchInterval); watching.Err() == nil; <-ticks {
			if fetches(watching, "http://"+addr+"/api/status") {
				reports++
			}
		}
	})
	s, err := deliver("HTTP_ADDR="+addr)(ctx, r)
	stop()
	if watcher.Wait(); err == nil && reports == 0 {
		err = errors.New("the gateway gave no report; queue more messages")
	}
	return s, err
}

// fetches reports whether a GET of the URL succeeds.
func fetches(ctx context.Context, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}
