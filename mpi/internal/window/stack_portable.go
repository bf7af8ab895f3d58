//go:build !(amd64 || arm64) || portable

package window

// onHeap cannot tell that any memory is off the stack, in this build.
func onHeap([]byte) ([]byte, bool) { return nil, false }
