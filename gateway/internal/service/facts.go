package service

import (
	"context"

	"github.com/bucketgate/bucketgate/gateway/internal/backup"
	"github.com/bucketgate/bucketgate/gateway/internal/upkeep"
)

func (f *feedRunner) backUp(ctx context.Context, delivered <-chan struct{}) error {
	s := backup.Scheduler{Store: f.Store, Feed: f.stored, Folder: backup.Folder(f.Settings.BackupDir), Retrier: f.health.retrier, Log: f.log}
	return s.Run(ctx, delivered)
}

func (f *feedRunner) keepUp(ctx context.Context, backedUp <-chan struct{}) error {
	k := upkeep.Keeper{Store: f.Store, Feed: f.stored, Interval: f.Settings.CleanInterval, Retrier: f.health.retrier("upkeep"), Log: f.log}
	return k.Run(ctx, backedUp)
}
