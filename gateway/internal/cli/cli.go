// Package cli is the command line, a file for each command. Results go to standard output, and all else to
// standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/bucketgate/bucketgate/gateway/internal/config"
	"github.com/bucketgate/bucketgate/gateway/internal/source"
	"github.com/bucketgate/bucketgate/gateway/mq"
	"github.com/bucketgate/bucketgate/schema"
	"github.com/bucketgate/bucketgate/sink"
)

// Exit statuses, beside zero.
const (
	ExitFailure = 1
	exitMistake = 2 // wrong usage or configuration
)

// Program is a binary's drivers and streams.
type Program struct {
	Databases      []sink.Database
	MQ             mq.Dialer
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// app is one run of a command.
type app struct {
	Program
	settings *config.Settings
	log      *zap.Logger
	json     bool
}

// Run runs the command that args name, and returns the exit status. Cancelling ctx asks it to stop.
func (p Program) Run(ctx context.Context, args []string) int {
	root := (&app{Program: p}).root()
	root.SetArgs(args)
	understood := false
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(p.Stderr, "bucketgate:", escapeLines(strings.TrimSpace(err.Error())))
	if !understood {
		if !cmd.HasSubCommands() {
			fmt.Fprintln(p.Stderr, "Usage:", cmd.UseLine())
		}
		fmt.Fprintf(p.Stderr, "See `%s --help`.\n", cmd.CommandPath())
	}
	if !understood || isMistake(err) {
		return exitMistake
	}
	return ExitFailure
}

func (a *app) root() *cobra.Command {
	root := group("bucketgate", "Move messages from a queue into a SQL warehouse, exactly once", a.versionCommand())
	addSection(root, "Set up a feed", a.demoCommand(), a.initCommand(), a.previewCommand(), a.checkCommand(), a.schemaCommand(), a.captureCommand())
	addSection(root, "Move data", a.runCommand(), a.publishCommand(), a.loadCommand())
	addSection(root, "Watch", a.statusCommand(), a.bucketsCommand(), a.forecastCommand(), a.verifyCommand())
	addSection(root, "Control", a.pauseCommand(), a.resumeCommand(), a.setCommand(), a.cleanCommand())
	addSection(root, "Mend and recover", a.rejectsCommand(), a.claimCommand(), a.acceptLossCommand(), a.retractCommand(), a.replayCommand(), a.archiveCommand(), a.backupCommand(), a.restoreCommand())
	root.Long = `Bucketgate moves messages from a queue (NATS JetStream, IBM MQ), files or an application's tables
into a SQL warehouse (PostgreSQL, SQLite, Db2), exactly once.

Settings come from BUCKETGATE_* variables, and feeds from the files in BUCKETGATE_FEEDS (./feeds).
With no settings, the database and the queue are embedded, in ./data.
FEED is a feed's name, or the path of a feed file.

Exit status: 0 success, 1 failure, 2 wrong usage or configuration.`
	root.Example = `  bucketgate demo
  bucketgate init sales.csv > feeds/sales.yaml
  bucketgate load sales sales.csv
  bucketgate run`
	root.Version = readBuild().Version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(explainFlag)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	addHelpAndCompletion(root)
	return root
}

// configured makes a command's action of one that needs the settings.
func (a *app) configured(action func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		if a.settings, err = config.Load(); err != nil {
			return mistakeError{err}
		}
		a.log = a.settings.Logger(a.Stderr)
		a.Databases = sink.WithConnections(a.Databases, a.settings.DatabaseConnections)
		for _, warning := range a.settings.Warnings {
			a.log.Warn(warning)
		}
		return action(cmd.Context(), args)
	}
}

// mistakeError is wrong usage or configuration that the command line itself finds.
type mistakeError struct{ error }

func (e mistakeError) Unwrap() error { return e.error }

func mistakef(format string, args ...any) error { return mistakeError{fmt.Errorf(format, args...)} }

func isMistake(err error) bool {
	return is[mistakeError](err) || is[schema.Problems](err) ||
		is[*sink.SetupError](err) || is[*sink.RefusalError](err) || is[*source.SetupError](err)
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
