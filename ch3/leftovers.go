package ch3

import (
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
)

// This file is what the layer above needs after it has given up an operation of several ranks.

// Drop discards the unexpected short messages that nobody will receive, so that they
// do not count against the bound. A sender that waits for an answer takes its message back itself.
func (in Held) Drop(unwanted func(packet.Envelope) bool) {
	e := in.e
	for _, m := range e.unexpected.All() {
		var env packet.Envelope
		unexpected.Open(m, &env)
		if env.Kind == packet.KindEager && unwanted(env) {
			e.unexpected.Discard(m)
		}
	}
	e.throttle()
}

// SetPartingNotices sets the notices that a rank gets just before it learns that this one has departed. It keeps them.
func (in Held) SetPartingNotices(notices []packet.Notice) { in.e.absences.parting = notices }
