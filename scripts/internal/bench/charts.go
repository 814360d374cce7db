package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
)

// drawCharts writes each chart for which something was measured.
func (r *report) drawCharts(dir string) error {
	if dir == "" {
		return nil
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	seconds := axis{label: "seconds"}
	charts := map[string]chart{
		"throughput.svg": barChart{
			"From NATS into PostgreSQL, messages a second", r.bars(rate, "ceiling", "peer", "load", "deliver"),
		},
		"clean.svg": barChart{"Milliseconds to clean a bucket of 20,000 rows", r.bars(cleanTime, "staging")},
		"bucket-size.svg": lineChart{
			"Messages a second loaded, delivered and cleaned", axis{label: "rows a bucket", log: true}, axis{}, r.sweep(),
		},
		"auto-size.svg": lineChart{
			"Rows a bucket under auto", axis{label: "messages so far"}, axis{log: true}, r.lines(bucketRows, rate, "auto"),
		},
		"staging-rate.svg": lineChart{"Rows a second through staging", seconds, axis{}, r.lines(rowRate, rowRate, "staging")},
		"staging-disk.svg": lineChart{"MB of disk for ten staged buckets", seconds, axis{}, r.lines(disk, lastDisk, "staging")},
	}
	for name, c := range charts {
		if err := saveChart(c, filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("draw %s: %w", name, err)
		}
	}
	return nil
}

func (r *report) bars(f figure, groups ...string) []bar {
	var bars []bar
	for _, result := range r.measured(f, groups...) {
		ours := result.Name == "load" || result.Name == "deliver" || result.Name == "staging-partitions"
		bars = append(bars, bar{result.Title, result.Medians[f], ours})
	}
	return bars
}

// lines returns one chart line per case in a group. Each is taken from the run whose figure typical is closest to the
// median.
func (r *report) lines(series, typical figure, group string) []line {
	var lines []line
	for _, result := range r.measured(typical, group) {
		distance := func(s sample) float64 { return math.Abs(s.Figures[typical] - result.Medians[typical]) }
		run := slices.MinFunc(result.Runs, func(a, b sample) int { return cmp.Compare(distance(a), distance(b)) })
		lines = append(lines, line{result.Title, run.Series[series]})
	}
	return lines
}

func (r *report) sweep() []line {
	var points []point
	for _, size := range sweepSizes {
		for _, result := range r.measured(rate, sweepName(size)) {
			points = append(points, point{float64(size), result.Medians[rate]})
		}
	}
	return []line{{"A fixed size", points}}
}
