package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bucketgate/bucketgate/schema"
)

// group makes a command that only holds others.
func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: summary}
	cmd.AddCommand(commands...)
	refuseUnknownCommands(cmd)
	return cmd
}

// refuseUnknownCommands keeps cobra from answering a misspelt command with help and status 0.
func refuseUnknownCommands(parent *cobra.Command) {
	parent.SuggestionsMinimumDistance, parent.Args = 2, noUnknownCommand
	parent.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
}

// addHelpAndCompletion adds cobra's own commands, and makes them as strict as ours.
func addHelpAndCompletion(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = noUnknownTopic
		case "completion":
			refuseUnknownCommands(cmd)
		}
	}
}

func noUnknownTopic(help *cobra.Command, args []string) error {
	topic, rest, err := help.Root().Find(args)
	if err != nil || !topic.HasSubCommands() {
		return err
	}
	return noUnknownCommand(topic, rest)
}

// addSection adds commands under a heading of the help.
func addSection(parent *cobra.Command, heading string, commands ...*cobra.Command) {
	parent.AddGroup(&cobra.Group{ID: heading, Title: heading + ":"})
	for _, cmd := range commands {
		cmd.GroupID = heading
	}
	parent.AddCommand(commands...)
}

func noUnknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(similar, " or "))
	}
	if !cmd.HasParent() {
		return fmt.Errorf("unknown command %q", args[0])
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return fmt.Errorf("unknown command %q; follow %s with one of: %s", args[0], cmd.Name(), strings.Join(names, ", "))
}

// argsAsInUse holds the arguments against the command's Use, in which [X] may be left out and X... may repeat.
func argsAsInUse(cmd *cobra.Command, args []string) error {
	words := strings.Fields(cmd.Use)[1:]
	switch {
	case len(args) < len(words) && !strings.HasPrefix(words[len(args)], "["):
		return fmt.Errorf("%s is missing", strings.TrimSuffix(words[len(args)], "..."))
	case len(args) > len(words) && !strings.Contains(cmd.Use, "..."):
		return fmt.Errorf("unexpected argument %q", args[len(words)])
	}
	return nil
}

// explainFlag words the error of a bad value as that of a setting is, and adds the nearest flag to that of an unknown one.
func explainFlag(cmd *cobra.Command, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("--%s: %w", bad.GetFlag().Name, bad.Unwrap())
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	name := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" { // as in -drain
		name = letters
	}
	var known []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
	if nearest, ok := schema.Nearest(name, known); ok {
		return fmt.Errorf("%w; did you mean --%s?", err, nearest)
	}
	return err
}
