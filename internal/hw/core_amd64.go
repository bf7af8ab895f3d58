//go:build !portable

package hw

var hasRDPID = func() bool {
	leaves, _, _ := cpuid(0)
	_, _, features := cpuid(7)
	return leaves >= 7 && features&(1<<22) != 0
}()

// Core returns the number that Linux gives the core that runs the caller, if
// the processor can say.
func Core() (int, bool) {
	if !hasRDPID {
		return 0, false
	}
	return int(rdpid() & 0xfff), true // the node's number is above it
}

func rdpid() uint64

func cpuid(leaf uint32) (eax, ebx, ecx uint32)
