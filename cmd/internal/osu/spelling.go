package osu

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The OSU benchmarks read their options with getopt_long, and package flag knows
// only some of those spellings. This file rewrites the others.

// longOptions gives the flag that each long name stands for. All but alloc-mem are the OSU benchmarks'.
var longOptions = map[string]string{
	"alloc-mem": "A", "ddt": "D", "full": "f", "help": "h", "iterations": "i", "message-size": "m",
	"type": "T", "validation": "c", "warmup": "x", "win-options": "w", "window-size": "W",
}

// respell returns args as flags reads them. What is no known option stays, for flags to refuse.
func respell(flags *flag.FlagSet, args []string) ([]string, error) {
	var plain []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if !strings.HasPrefix(arg, "-") || arg == "-" || arg == "--" {
			return append(plain, args[i:]...), nil // the options end here
		}
		options, err := respellOne(flags, arg)
		if err != nil {
			return nil, err
		}
		plain = append(plain, options...)
		if takesValue(flags, strings.TrimLeft(options[len(options)-1], "-")) && i+1 < len(args) {
			i++
			plain = append(plain, args[i]) // whatever it looks like
		}
	}
	return plain, nil
}

// respellOne returns the one or more options in arg, each as -x or -x=value.
func respellOne(flags *flag.FlagSet, arg string) ([]string, error) {
	text, long := strings.CutPrefix(arg[1:], "-")
	name, _, _ := strings.Cut(text, "=")
	switch {
	case name == "" || flags.Lookup(name) != nil:
		return []string{arg}, nil
	case long:
		short, err := shortName(name)
		return []string{"-" + short + text[len(name):]}, err
	}
	return splitLetters(flags, text), nil
}

// shortName returns the flag for a long name, or for as much of its start as tells it from the others.
func shortName(name string) (string, error) {
	matches := slices.DeleteFunc(slices.Sorted(maps.Keys(longOptions)), func(long string) bool { return !strings.HasPrefix(long, name) })
	switch len(matches) {
	case 0:
		return "", fmt.Errorf("flag provided but not defined: --%s", name)
	case 1:
		return longOptions[matches[0]], nil
	}
	return "", fmt.Errorf("--%s could be --%s", name, strings.Join(matches, " or --"))
}

// splitLetters returns the options in a group such as "fcm8:8". The first letter
// that takes a value takes the rest.
func splitLetters(flags *flag.FlagSet, letters string) (options []string) {
	for i, letter := range letters {
		name := string(letter)
		switch {
		case name == "h":
			return append(options, "-h")
		case flags.Lookup(name) == nil:
			return []string{"-" + letters}
		case takesValue(flags, name) && i+1 < len(letters):
			return append(options, "-"+name+"="+letters[i+1:])
		}
		options = append(options, "-"+name)
	}
	return options
}

func takesValue(flags *flag.FlagSet, name string) bool {
	f := flags.Lookup(name)
	if f == nil {
		return false
	}
	_, isSwitch := f.Value.(interface{ IsBoolFlag() bool })
	return !isSwitch
}

// printLongOptions lists the long names of a command's flags.
func printLongOptions(flags *flag.FlagSet) {
	fmt.Fprintln(flags.Output(), "long names:")
	for _, long := range slices.Sorted(maps.Keys(longOptions)) {
		if short := longOptions[long]; flags.Lookup(short) != nil {
			fmt.Fprintf(flags.Output(), "  -%s, --%s\n", short, long)
		}
	}
}
