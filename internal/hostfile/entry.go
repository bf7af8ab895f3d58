package hostfile

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// The longest names of a user and of a host. The second is the DNS's limit.
const (
	maxUserName = 64
	maxHostName = 253
)

// An entry is a line of a hostfile, or an item of a list.
type entry struct {
	hosts pattern
	slots int // of each host; may be 0
	limit int
	line  int // 0 in a list
}

// parseEntry reads a host or a range, and its settings. Without a count, each host has defaultSlots.
func parseEntry(words []string, defaultSlots int) (entry, error) {
	written, count, counted := splitCount(words[0])
	hosts, err := parsePattern(written)
	if err != nil {
		return entry{}, err
	}
	for name := range hosts.names() {
		if _, err := canonical(name); err != nil {
			return entry{}, err
		}
		break // the others differ only in their digits, and are checked as they are added
	}
	settings := nameColumns(words[1:])
	if counted {
		if count == "0" {
			return entry{}, fmt.Errorf(`%s has "0" for slots; to keep ranks off a host, write HOST slots=0`, written)
		}
		settings = append([]string{"slots=" + count}, settings...)
	}
	values, err := readSettings(written, settings)
	if err != nil {
		return entry{}, err
	}
	if user, given := values["user"]; given {
		if !isWord(user, maxUserName) {
			return entry{}, fmt.Errorf("%s has %.60q for its user, which is not a user's name", written, user)
		}
		if other, _, has := strings.Cut(written, "@"); has && other != user {
			return entry{}, fmt.Errorf("%s has a second user, %s", written, user)
		} else if !has {
			if hosts, err = parsePattern(user + "@" + written); err != nil {
				return entry{}, err
			}
		}
	}
	number := func(key string, least, otherwise int) (int, error) {
		value, given := values[key]
		if !given {
			return otherwise, nil
		}
		n, err := strconv.Atoi(value)
		if err != nil || n < least || n > MaxSlots {
			return 0, fmt.Errorf("%s has %.60q for %s; that must be a number from 1 to %d", written, value, key, MaxSlots)
		}
		return n, nil
	}
	limit, errLimit := number("max_slots", 1, 0)
	slots, errSlots := number("slots", 0, cmp.Or(limit, defaultSlots))
	if err := cmp.Or(errSlots, errLimit); err != nil {
		return entry{}, err
	}
	if limit != 0 && slots > limit {
		return entry{}, fmt.Errorf("%s has %d slots, but max_slots=%d", written, slots, limit)
	}
	return entry{hosts: hosts, slots: slots, limit: cmp.Or(limit, MaxSlots)}, nil
}

// nameColumns turns a bare count after a host into a setting. Grid Engine follows
// that with a queue, such as all.q@a, and the processors to use, which are dropped.
func nameColumns(words []string) []string {
	if len(words) == 0 || strings.Trim(words[0], "0123456789") != "" {
		return words
	}
	rest := words[1:]
	if 1 <= len(rest) && len(rest) <= 2 && strings.Contains(rest[0], "@") && !strings.Contains(strings.Join(rest, ""), "=") {
		rest = nil
	}
	return append([]string{"slots=" + words[0]}, rest...)
}

// readSettings returns the values of slots, max_slots and user, under any of
// the names that Open MPI and Hydra have for them.
func readSettings(host string, words []string) (map[string]string, error) {
	values := map[string]string{}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		switch strings.ReplaceAll(strings.ToLower(key), "-", "_") {
		case "slots", "cpu", "count":
			key = "slots"
		case "max_slots", "max_cpu", "max_count", "slots_max", "cpu_max", "count_max":
			key = "max_slots"
		case "user", "username", "user_name":
			key = "user"
		case "port":
			return nil, fmt.Errorf("%s has %.60q; set the port for that host in ~/.ssh/config", host, word)
		case "binding":
			return nil, fmt.Errorf("%s has %.60q; use -bind-to core for the whole job", host, word)
		case "ifhn":
			return nil, fmt.Errorf("%s has %.60q; choose the network with NEMPI_IFACE", host, word)
		default:
			return nil, fmt.Errorf("%.60q is not understood after a host; write HOST, HOST:N or HOST slots=N", word)
		}
		if _, twice := values[key]; twice {
			return nil, fmt.Errorf("%s has %s twice", host, key)
		}
		values[key] = value
	}
	return values, nil
}

// splitCount takes apart HOST:N. An IPv6 address needs brackets to have a count.
func splitCount(word string) (host, count string, counted bool) {
	if a, err := netip.ParseAddr(word); err == nil && a.Zone() == "" {
		return word, "", false
	}
	if inner, opened := strings.CutPrefix(word, "["); opened {
		host, rest, closed := strings.Cut(inner, "]")
		count, counted = strings.CutPrefix(rest, ":")
		if closed && (counted || rest == "") {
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
	host := strings.Index(written, "@") + 1 // a user's name keeps its case
	if !isWord(written[host:], maxHostName) || host > 0 && !isWord(written[:host-1], maxUserName) {
		return "", fmt.Errorf(`%.60q is not a host: a name has letters, digits, "_", "." and "-", and starts with neither of the last two`, written)
	}
	return written[:host] + strings.ToLower(written[host:]), nil
}

// isWord reports whether text can be a name. A name reaches ssh as an argument,
// so it can be neither an option nor anything that a shell would act on.
func isWord(text string, longest int) bool {
	for i, c := range []byte(text) {
		plain := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_'
		if !plain && (i == 0 || c != '.' && c != '-') {
			return false
		}
	}
	return text != "" && len(text) <= longest
}
