package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/archive"
	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/sink"
)

func (a *app) archiveCommand() *cobra.Command {
	return group("archive", "Stop archiving", &cobra.Command{
		Use:   "stop",
		Short: "Let the warehouse load without its archive",
		Long: `Once a warehouse is archived, it loads and retracts only with its BUCKETGATE_ARCHIVE_DIR. This ends that,
for a warehouse that is to do without an archive, or whose folder is lost. No file is removed.

What is loaded from then on can be neither replayed nor rebuilt. The next gateway or command that starts
with BUCKETGATE_ARCHIVE_DIR starts archiving again, in that folder.`,
		Example: `  bucketgate archive stop`,
		Args:    argsAsInUse,
		RunE:    a.configured(a.stopArchiving),
	})
}

func (a *app) stopArchiving(ctx context.Context, _ []string) error {
	store, err := a.openWarehouse(ctx, sink.ReadWrite)
	if err != nil {
		return err
	}
	defer store.Close()
	archiving, err := store.Archiving(ctx)
	if err != nil {
		return err
	}
	t := newTable(a.Stdout)
	if !archiving.On() {
		t.linef("this warehouse is not archived")
		return t.Flush()
	}
	noted, err := archive.Stop(ctx, store, a.settings.ArchiveDir, archiving)
	if err != nil {
		return err
	}
	t.linef("stopped archiving in %s; a gateway or command that starts with BUCKETGATE_ARCHIVE_DIR starts it again", archiving.Folder)
	if !noted {
		t.linef("  that folder was not reached, so a rebuild from it cannot tell that it lacks the later buckets")
	}
	return t.Flush()
}

// checkArchiveIsOurs finds what a loader would refuse. A database that cannot be asked has a check of its own.
func (a *app) checkArchiveIsOurs(ctx context.Context) error {
	if a.settings.ArchiveDir == "" && !a.settings.Roles.Has(config.Loader) {
		return nil
	}
	store, err := a.openStore(sink.ReadOnly)
	if err == nil {
		defer store.Close()
		err = archive.Check(ctx, store, a.settings.ArchiveDir)
	}
	if is[*source.SetupError](err) {
		return err
	}
	return nil
}
