package service

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/loop"
	"github.com/bucketgate/bucketgate/gateway/internal/report"
)

const forecastInterval = time.Minute

// Forecast returns the gateway's latest forecast, or nil if that failed or there was none yet.
func (s *Service) Forecast() *report.Forecast { return s.forecast.Load() }

// lookAhead keeps the forecast fresh. No loop depends on it, so its failures leave the gateway ready.
func (s *Service) lookAhead(ctx context.Context) {
	reader := report.Reader{Settings: s.Settings, Store: s.Store, Patience: backlogTimeout}
	for {
		forecast, err := reader.Forecast(ctx, s.Subjects(), report.ForecastWindow)
		s.forecast.Store(forecast)
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("could not make a forecast", zap.Error(err))
		}
		if !loop.Sleep(ctx, forecastInterval) {
			return
		}
	}
}
