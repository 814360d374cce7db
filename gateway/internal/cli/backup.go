package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/backup"
	"github.com/bucketgate/bucketgate/gateway/internal/spell"
	"github.com/bucketgate/bucketgate/sink"
)

func (a *app) backupCommand() *cobra.Command {
	var check bool
	cmd := a.withJSON(&cobra.Command{
		Use:   "backup [FEED...]",
		Short: "Write the complete partitions of facts to files",
		Long: `Write each complete day or hour of the facts that are partitioned by time to a file in BUCKETGATE_BACKUP_DIR,
unless its file is up to date. Loading and queries go on. It exits 1 if a partition cannot be backed up.`,
		Example: `  bucketgate backup
  BUCKETGATE_BACKUP_DIR=/mnt/backups bucketgate backup sales --check`,
		RunE: a.configured(func(ctx context.Context, args []string) error { return a.backup(ctx, args, check) }),
	})
	cmd.Flags().BoolVar(&check, "check", false, "read the files that are up to date through, and write damaged ones again")
	return cmd
}

func (a *app) backup(ctx context.Context, args []string, check bool) error {
	store, names, err := a.openFeeds(ctx, sink.ReadWrite, args)
	if err != nil {
		return err
	}
	defer store.Close()
	results := []backup.Result{}
	var failure error
	for _, name := range names {
		feed, err := store.Feed(ctx, name)
		if failure = errors.Join(failure, err); err != nil {
			continue
		}
		for _, d := range feed.Feed.Deliverers {
			if d.Fact != nil && d.Fact.Partition == "" {
				a.notef("%s is not partitioned by day or hour, so no part of it is ever complete, and it has no backup", d.Name)
			}
		}
		for _, fact := range backup.Facts(feed.Feed) {
			done, err := backup.Folder(a.settings.BackupDir).Update(ctx, feed, fact.Name, check)
			results, failure = append(results, done...), errors.Join(failure, err)
		}
	}
	return errors.Join(failure, a.report(results, func(t *table) { printBackups(t, results) }))
}

func printBackups(t *table, results []backup.Result) {
	outcomes := map[backup.Outcome]int{}
	for _, r := range results {
		switch outcomes[r.Outcome]++; {
		case r.Outcome == backup.Changing:
			t.linef("%s: still getting late rows; back it up again later", r.Partition)
		case r.Outcome != backup.Written:
		case r.Lacking > 0:
			t.linef("%s: %s to %s, without %s dropped before any backup", r.Partition, spell.Count(r.Rows, "row"), r.File, spell.Count(r.Lacking, "row"))
		default:
			t.linef("%s: %s to %s", r.Partition, spell.Count(r.Rows, "row"), r.File)
		}
	}
	summary := fmt.Sprintf("%s written, %d unchanged", spell.Count(outcomes[backup.Written], "partition"), outcomes[backup.Unchanged])
	if failed := outcomes[backup.Failed]; failed > 0 {
		summary += fmt.Sprintf(", %d failed", failed)
	}
	t.row(summary)
}
