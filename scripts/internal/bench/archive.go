package main

import (
	"context"
	"errors"
	"os"
)

// archiving is the deliver trial, with archiving turned on and an empty archive.
func archiving(ctx context.Context, r *rig) (sample, error) { return r.archive(ctx) }

func (r *rig) archive(ctx context.Context, settings ...string) (sample, error) {
	if err := os.RemoveAll(r.path("archive")); err != nil {
		return sample{}, err
	}
	return deliver(append(settings, r.archiveSetting())...)(ctx, r)
}

// replaying times a replay of every bucket, in a warehouse that has them all.
func replaying(ctx context.Context, r *rig) (sample, error) {
	if s, err := archiving(ctx, r); err != nil {
		return s, err
	}
	g, err := r.newGateway(ctx, r.archiveSetting())
	if err != nil {
		return sample{}, err
	}
	s, err := r.measure(ctx, g.Command(ctx, "replay", "--all"), nil)
	if err != nil {
		return s, err
	}
	return s, errors.Join(r.checkDelivered(ctx, r.db), checkCleaned(ctx, r.db))
}

func (r *rig) archiveSetting() string { return "ARCHIVE_DIR=" + r.path("archive") }
