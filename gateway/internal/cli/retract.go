package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/bucketgate/bucketgate/gateway/internal/archive"
	"github.com/bucketgate/bucketgate/gateway/internal/spell"
	"github.com/bucketgate/bucketgate/sink"
)

type retraction struct {
	Bucket     int64          `json:"bucket_id"`
	Feed       string         `json:"feed"`
	Again      bool           `json:"already_retracted"`
	Deliverers []sink.Undoing `json:"deliverers"`
	Rejected   int64          `json:"rejected"`
	Archived   bool           `json:"archived"`
}

func (a *app) retractCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "retract BUCKET",
		Short: "Take a bucket back out of the warehouse",
		Long: `Take a bucket's rows out of facts and aggregates, in one transaction, and say what cannot be undone.
Dimension members stay, and so do the bucket's rejects and its place in the ledger. Gateways may run meanwhile.

Only the archive can bring the bucket back. Set BUCKETGATE_ARCHIVE_DIR as the gateways do, so that a rebuild
from it leaves the bucket out too.`,
		Example: `  bucketgate retract 42`,
		Args:    argsAsInUse,
		RunE:    a.configured(a.retract),
	})
}

func (a *app) retract(ctx context.Context, args []string) error {
	id, err := strconv.ParseInt(args[0], 10, 64)
	if err != nil {
		return mistakef("%q is no bucket; `bucketgate buckets` lists their ids", args[0])
	}
	store, err := a.openWarehouse(ctx, sink.ReadWrite)
	if err != nil {
		return err
	}
	defer store.Close()
	b, err := store.Logged(ctx, id)
	if errors.Is(err, sink.ErrNotLogged) {
		return mistakef("bucket %d: %w", id, err)
	}
	if err != nil {
		return err
	}
	feed, err := store.Feed(ctx, b.Feed)
	if err != nil {
		return err
	}
	result := retraction{Bucket: id, Feed: b.Feed, Again: !b.RetractedAt.IsZero(), Rejected: b.Rejected}
	if result.Deliverers, err = feed.Retract(ctx, id); err != nil {
		return err
	}
	if result.Archived, err = a.markRetracted(b); err != nil {
		err = fmt.Errorf("the archive does not know of it yet, so run this again: %w", err)
	}
	return errors.Join(a.report(result, result.print), err)
}

func (a *app) markRetracted(b sink.Bucket) (archived bool, err error) {
	files := archive.New(a.settings.ArchiveDir, b.Feed)
	if files == nil {
		return false, nil
	}
	file, archived, err := files.Find(b.ID, b.StartedAt)
	if err != nil || !archived {
		return false, err
	}
	return true, file.MarkRetracted(true)
}

func (r retraction) print(t *table) {
	if r.Again {
		t.linef("%s: bucket %d was retracted already", r.Feed, r.Bucket)
	} else {
		t.linef("%s: retracted bucket %d", r.Feed, r.Bucket)
	}
	for _, d := range r.Deliverers {
		switch {
		case d.Kept || d.Unfinished:
			t.linef("  %s: CANNOT UNDO %s: %s", d.Deliverer, spell.Count(d.Rows, "row"), d.Stays)
		case d.Stays != "":
			t.linef("  %s: retracted %s, but %s", d.Deliverer, spell.Count(d.Rows, "row"), d.Stays)
		default:
			t.linef("  %s: retracted %s", d.Deliverer, spell.Count(d.Rows, "row"))
		}
	}
	if r.Rejected > 0 {
		t.linef("  ctrl_reject keeps its %s", spell.Count(r.Rejected, "reject"))
	}
	if r.Archived {
		t.linef("`bucketgate replay %d` brings it back", r.Bucket)
	} else {
		t.linef("no archive of it was found; if there is one, run this again with its BUCKETGATE_ARCHIVE_DIR")
	}
}
