package job

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nempi/nempi/internal/errs"
)

// Settings are the NEMPI_ variables.
type Settings struct {
	TCPOnly      bool          // NEMPI_TRANSPORT=tcp
	PipelineOnly bool          // NEMPI_LMT=pipeline
	Interface    string        // NEMPI_IFACE
	Ports        PortRange     // NEMPI_PORTS
	Encrypt      bool          // NEMPI_ENCRYPT=on
	Stall        time.Duration // NEMPI_STALL; 0 is never

	// These are mpirun's -check and -grace, which come from the launcher and not from a variable.
	Check, Grace bool
}

// A PortRange is the TCP ports from First to Last, inclusive. The zero value leaves the choice to the kernel.
type PortRange struct{ First, Last uint16 }

// Len returns how many ports there are in a range that is set.
func (r PortRange) Len() int { return int(r.Last-r.First) + 1 }

// String returns a range that is set as NEMPI_PORTS spells it.
func (r PortRange) String() string {
	if r.First == r.Last {
		return fmt.Sprint(r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// The variables that are no settings of a rank's.
const (
	IDVariable     = "NEMPI_JOB_ID" // mpirun sets it for each rank
	SecretVariable = "NEMPI_SECRET" // mpirun reads it, and keeps it from the ranks
)

// defaultStall is longer than most correct programs wait for a rank, and short enough that a user is still watching.
const defaultStall = time.Minute

// ReadSettings finds the settings in an environment of NAME=value entries. An
// empty value is the default. It returns a warning for each NEMPI_ name that it
// does not know, and an error for a bad value.
func ReadSettings(environ []string) (s Settings, warnings []string, err error) {
	s.Stall = defaultStall
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, "NEMPI_") {
			continue
		}
		switch name {
		case "NEMPI_TRANSPORT":
			s.TCPOnly, err = autoOr("tcp", value)
		case "NEMPI_LMT":
			s.PipelineOnly, err = autoOr("pipeline", value)
		case "NEMPI_IFACE":
			s.Interface = value
		case "NEMPI_PORTS":
			s.Ports, err = ports(value)
		case "NEMPI_ENCRYPT":
			s.Encrypt, err = onOrOff(value)
		case "NEMPI_STALL":
			s.Stall, err = stall(value)
		case IDVariable, SecretVariable: // mpirun's
		default:
			warnings = append(warnings, fmt.Sprintf(
				"%q is not a setting, and is ignored; there are NEMPI_TRANSPORT, NEMPI_LMT, NEMPI_IFACE, NEMPI_PORTS, NEMPI_ENCRYPT and NEMPI_STALL", name))
		}
		if err != nil {
			return Settings{}, nil, fmt.Errorf("%s is %q; %w", name, value, err)
		}
	}
	return s, warnings, nil
}

func autoOr(other, value string) (bool, error) {
	if value != "" && value != "auto" && value != other {
		return false, errs.New(errs.Arg, "use auto or %s", other)
	}
	return value == other, nil
}

func onOrOff(value string) (bool, error) {
	if value != "" && value != "on" && value != "off" {
		return false, errs.New(errs.Arg, "use on or off")
	}
	return value == "on", nil
}

// ports reads a range, or one port.
func ports(value string) (PortRange, error) {
	if value == "" {
		return PortRange{}, nil
	}
	from, to, isRange := strings.Cut(value, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || first > last {
		return PortRange{}, errs.New(errs.Arg, "use a port from 1 to 65535, or a rising range of them such as 7100-7199")
	}
	return PortRange{uint16(first), uint16(last)}, nil
}

// stall reads a duration, or a bare number of seconds.
func stall(value string) (time.Duration, error) {
	if value == "" {
		return defaultStall, nil
	}
	if _, err := strconv.ParseFloat(value, 64); err == nil {
		value += "s"
	}
	d, err := time.ParseDuration(value)
	if err != nil || d < 0 {
		return 0, errs.New(errs.Arg, "use a duration such as 30s or 5m, or 0 for never")
	}
	return d, nil
}
