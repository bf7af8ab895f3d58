package hostfile

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// A name reaches ssh as an argument, so it can be neither an option nor anything
// that a shell would act on.
// It is compiled on first use, since that takes a tenth of a small job's whole time.
var validName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\w[\w.-]{0,63}@)?\w[\w.-]{0,252}$`)
})

// parseEntry reads a host and its settings.
func parseEntry(words []string) (Host, error) {
	written, count, counted := splitCount(words[0])
	name, err := canonical(written)
	if err != nil {
		return Host{}, err
	}
	settings := words[1:]
	if counted {
		settings = append([]string{"slots=" + count}, settings...)
	}
	var slots, limit int
	for _, word := range settings {
		key, value, _ := strings.Cut(word, "=")
		var dst *int
		switch strings.ToLower(key) {
		case "slots", "cpu", "count":
			dst = &slots
		case "max_slots", "max-slots":
			dst = &limit
		default:
			return Host{}, fmt.Errorf("%.60q is not understood after a host; write HOST, HOST:N or HOST slots=N", word)
		}
		if *dst != 0 {
			return Host{}, fmt.Errorf("%s has %s twice", name, key)
		}
		if *dst, err = strconv.Atoi(value); err != nil || *dst < 1 || *dst > MaxSlots {
			return Host{}, fmt.Errorf("%s has %.60q for %s; that must be a number from 1 to %d", name, value, key, MaxSlots)
		}
	}
	if limit != 0 && slots > limit {
		return Host{}, fmt.Errorf("%s has %d slots, but max_slots=%d", name, slots, limit)
	}
	return Host{Name: name, Written: written, Slots: cmp.Or(slots, limit, 1), Limit: cmp.Or(limit, MaxSlots)}, nil
}

// splitCount takes apart HOST:N. An IPv6 address needs brackets to have a count.
func splitCount(word string) (host, count string, counted bool) {
	if a, err := netip.ParseAddr(word); err == nil && a.Zone() == "" {
		return word, "", false
	}
	if inner, opened := strings.CutPrefix(word, "["); opened {
		host, rest, closed := strings.Cut(inner, "]")
		if count, counted = strings.CutPrefix(rest, ":"); closed && (counted || rest == "") {
			return host, count, counted
		}
	}
	return strings.Cut(word, ":")
}

// canonical returns the one spelling of a host's name or address.
func canonical(written string) (string, error) {
	if a, err := netip.ParseAddr(written); err == nil && a.Zone() == "" {
		return a.Unmap().String(), nil
	}
	if !validName().MatchString(written) {
		return "", fmt.Errorf(`%.60q is not a host: a name has letters, digits, "_", "." and "-", and starts with neither of the last two`, written)
	}
	host := strings.Index(written, "@") + 1 // a user's name keeps its case
	return written[:host] + strings.ToLower(written[host:]), nil
}
