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

// watchInterval is what ten open status pages ask of a gateway.
const watchInterval = 200 * time.Millisecond

// watched is deliver while people look at the status page.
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

// fetches is false until the gateway listens, and after it has stopped.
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
