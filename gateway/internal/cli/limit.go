package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

const defaultLimit = 50

// addLimit gives a command that lists its --limit.
func addLimit(cmd *cobra.Command, limit *int) {
	cmd.Flags().IntVarP(limit, "limit", "n", defaultLimit, "show the newest `N`; 0 shows all")
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error {
		if *limit < 0 {
			return errors.New("--limit must be 0 or more")
		}
		return nil
	})
}

func (a *app) noteLimit(shown, limit int) {
	if limit > 0 && shown == limit {
		a.notef("These are the newest %d; --limit 0 shows all.", limit)
	}
}
