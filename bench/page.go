package main

import (
	"fmt"
	"os"
	"strings"
)

// The table goes between these lines of a page.
const tableStart, tableEnd = "<!-- bench writes from here -->\n", "<!-- to here -->\n"

// splitPage returns what comes before a page's table and after it, marks included.
func splitPage(name string) (before, after string, err error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return "", "", fmt.Errorf("-page: %w", err)
	}
	before, rest, _ := strings.Cut(string(text), tableStart)
	_, after, found := strings.Cut(rest, tableEnd)
	if !found {
		return "", "", fmt.Errorf("-page: %s needs a line %q, and after it a line %q", name, strings.TrimSpace(tableStart), strings.TrimSpace(tableEnd))
	}
	return before + tableStart, tableEnd + after, nil
}

func writeTable(name, table string) error {
	before, after, err := splitPage(name)
	if err != nil {
		return err
	}
	return os.WriteFile(name, []byte(before+"\n"+table+"\n"+after), 0o666)
}
