package halo

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
)

// joinBytes is the most that several edges put in one message. Copying that much costs
// less than a system call, and a longer message would have to ask its receiver first.
const joinBytes = ch3.EagerLimit

// A message carries one edge from its view, or several through memory of its own.
type message struct {
	op     p2p.Op
	joined bundle // nil if there is only one
}

// messagesOf divides a bundle among messages. Partners have equal lengths, so both ends do it alike.
func messagesOf(b bundle, mode p2p.Mode) (all []message) {
	for len(b) > 0 {
		n, size := 1, b[0].Buf.Size()
		for n < len(b) && size+b[n].Buf.Size() <= joinBytes {
			n, size = n+1, size+b[n].Buf.Size()
		}
		m := message{op: p2p.Op{Call: call, Buf: b[0].Buf, Rank: b.rank(), Mode: mode | p2p.Inner}}
		if n > 1 {
			m.op.Buf, m.joined = layout.Dense(make([]byte, size), layout.Byte), b[:n]
		}
		all, b = append(all, m), b[n:]
	}
	return all
}

// copyJoined has each joined edge move its bytes, by Pack or by Unpack, and returns how many they were.
func (m *message) copyJoined(move func(b *layout.Buffer, packed []byte, at int)) (moved int) {
	for i := range m.joined {
		buf := &m.joined[i].Buf
		move(buf, m.op.Buf.Span()[moved:][:buf.Size()], 0)
		moved += buf.Size()
	}
	return moved
}
