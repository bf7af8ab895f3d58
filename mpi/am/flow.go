package am

import (
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
)

const (
	// A sender asks for a receipt after each batch of messages, and waits while
	// maxBatches are unanswered. 1 MiB keeps a target busy for longer than a
	// receipt takes, and the engine's rounding makes it at most 2 MiB.
	batchBytes, maxBatches = 256 << 10, 4

	// messageOverhead is about what the engine needs to keep an empty message.
	messageOverhead = 320
)

// A target is this rank's state as a sender to one rank. Endpoint.sending guards it.
type target struct {
	batches   []ch3.Request // the receipts of full batches, oldest first
	filled    int           // bytes in the present batch
	unflushed bool          // it is listed in Endpoint.unflushed
}

// charge adds a message to the batch, and reports whether that ends the batch. A long
// payload does not count: it stays in the caller's slice until the target receives it.
func (t *target) charge(headerBytes, payloadBytes int) bool {
	t.filled += messageOverhead + headerBytes
	if payloadBytes <= ch3.EagerLimit {
		t.filled += payloadBytes
	}
	return t.filled >= batchBytes
}

// endBatch keeps a batch's receipt, and forgets those that have come.
func (t *target) endBatch(receipt ch3.Request) {
	come := 0
	for ; come < len(t.batches); come++ {
		if done, _, _ := t.batches[come].Test(); !done { // an error is the engine's, and the next send meets it
			break
		}
	}
	t.batches, t.filled = append(slices.Delete(t.batches, 0, come), receipt), 0
}

// expectReceipt returns a request for that rank's next receipt. The caller holds
// e.sending, so requests start in the order in which frames ask for them.
func (e *Endpoint) expectReceipt(from int) ch3.Request {
	return e.channel.Irecv(&p2p.Op{Buf: layout.Dense(e.receipt[:], layout.Byte), Rank: from, Tag: tagReceipt, Mode: p2p.Receive | p2p.Uncancellable})
}

// admit returns once the caller may send to t, or says why it may not. The
// caller holds e.sending, which admit releases while it waits.
func (e *Endpoint) admit(t *target) error {
	if e.state != closed && insideHandler() {
		return nil
	}
	for e.state == open {
		if len(t.batches) < maxBatches {
			return nil
		}
		oldest := t.batches[0]
		e.sending.Unlock()
		_, err := oldest.Wait()
		e.sending.Lock()
		if err != nil {
			return err
		}
		if len(t.batches) > 0 && t.batches[0] == oldest {
			t.batches = slices.Delete(t.batches, 0, 1)
		}
	}
	return errClosed
}

// servingSite is the return address that lies under every handler's frames.
var servingSite atomic.Uintptr

// insideHandler reports whether the calling goroutine is that of any endpoint.
// An Endpoint cannot tell, since handlers capture theirs and pass it on, and Go
// gives a goroutine no name. So this walks the stack, which is too slow for
// every message: only a send that is about to wait asks.
func insideHandler() bool {
	var sites [32]uintptr
	for skip := 2; ; skip += len(sites) {
		n := runtime.Callers(skip, sites[:])
		if slices.Contains(sites[:n], servingSite.Load()) {
			return true
		}
		if n < len(sites) {
			return false
		}
	}
}
