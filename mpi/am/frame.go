package am

import (
	"encoding/binary"

	"github.com/nempi/nempi/ch3"
)

// The tags on an endpoint's communicator.
const (
	tagFrame   = iota
	tagPart    // a header or a payload that follows its frame
	tagReceipt // one byte of any value: the engine is quicker with that than with none
)

// maxFrame keeps a frame to one packet.
const maxFrame = ch3.EagerLimit

// A kind says what a frame is for.
type kind uint8

const (
	kindShort     kind = iota // a message that is all in its frame
	kindLong                  // one that is not
	kindCarried               // one whose payload the target must put in a window
	kindDeposited             // one whose payload is in a window already
	kindFlush                 // no message: it only asks for a receipt
	kindStop                  // from this rank: it ends the endpoint's goroutine
)

// A frame starts with a prefix. In a kindShort the header and the payload come
// next, so 24 bytes of them share the cache line that the target polls.
//
//	0   handler's number (4), kind (1), receipts (1), header's length (2)
//	8   header, padded to a multiple of 8; payload
//
// The other messages have an extent after the prefix.
//
//	8   header's length, payload's length, window's id, offset in it (8 each)
//	40  header, padded, if it fits; payload, if both fit
const prefixBytes, extentBytes = 8, 32

type prefix struct {
	handler     uint32
	kind        kind
	receipts    uint8 // how many the sender expects
	headerBytes uint16
}

func (p prefix) put(frame []byte) {
	binary.LittleEndian.PutUint64(frame, uint64(p.handler)|uint64(p.kind)<<32|uint64(p.receipts)<<40|uint64(p.headerBytes)<<48)
}

func prefixOf(frame []byte) prefix {
	word := binary.LittleEndian.Uint64(frame)
	return prefix{uint32(word), kind(word >> 32), uint8(word >> 40), uint16(word >> 48)}
}

type extent struct {
	headerBytes, payloadBytes int
	window                    uint64
	at                        int
}

func (x *extent) put(frame []byte) {
	for i, word := range [...]uint64{uint64(x.headerBytes), uint64(x.payloadBytes), x.window, uint64(x.at)} {
		binary.LittleEndian.PutUint64(frame[prefixBytes+8*i:], word)
	}
}

func extentOf(frame []byte) extent {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(frame[prefixBytes+8*i:]) }
	return extent{int(word(0)), int(word(1)), word(2), int(word(3))}
}

// An extended frame's header starts at extendedStart.
const extendedStart = prefixBytes + extentBytes

// inFrame reports which parts of a message lie in its extended frame.
func (x *extent) inFrame() (header, payload bool) {
	room := maxFrame - extendedStart - padded(x.headerBytes)
	return room >= 0, room >= x.payloadBytes
}

func padded(n int) int { return (n + 7) &^ 7 }
