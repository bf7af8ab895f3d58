// Package packet is what the engines of two ranks say to each other.
//
//	short                 Eager ───────▶
//	short, synchronous    Sync ────────▶          ◀── Done
//	medium, between hosts Long ────────▶
//	long                  RTS ─────────▶ ◀── CTS  the bytes: through lmt, or as Data
//	long, by direct copy  RTS ─────────▶ ◀── CTS  ◀── Done, or another CTS if the copy fails
//	with a head start     RTS, the bytes ▶        ◀── Done, or CTS if no receive was waiting
//	given                 Gift ────────▶
//	taken back            RTS or Sync, Revoke ▶   ◀── Revoked, after any other answer
//	cancelled             RTS or Sync, Cancel ▶   ◀── Cancelled, unless it has matched
//	waiting for a rank    Ask ─────────▶          ◀── Departed, and Refused for each unmatched RTS or Sync
//
// Each payload travels as it lies in memory, and mostly fits beside its header in one cache line.
package packet

import (
	"github.com/nempi/nempi/ch3/match"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
)

// The kinds of packet, and their payloads. The first five have a message's envelope in their header.
const (
	KindEager     uint8 = iota + 1 // the message
	KindSync                       // the message, and then the sender's ID
	KindLong                       // a Long, and then the message; it is Eager once decoded
	KindGift                       // an RTS, whose Address is the arena.Ref of the message
	KindRTS                        // an RTS, and the rest of its lmt.End
	KindCTS                        // a CTS, and the rest of its lmt.End
	KindDone                       // a Done
	KindData                       // the next bytes of a message; see DataHeader
	KindNote                       // a Note
	KindRevoke                     // a Done, from the sender: it has taken that message back
	KindRevoked                    // a Done: the receiver will not name that message again
	KindAsk                        // nothing: the sender wants to know when this rank is in Finalize
	KindDeparted                   // nothing: the sender is in Finalize, and this follows its last message
	KindRefused                    // a Done: the message has not matched, and its receiver is in Finalize
	KindNotice                     // a Notice
	KindCancel                     // a Done, from the sender: drop that message if it has not matched
	KindCancelled                  // a Done: the receiver has dropped it
)

// An ID is a rank's number for a request that another rank must be able to name.
type ID uint32

// IDBytes is the size of an ID.
const IDBytes = 4

// LongLimit is the longest message that follows a Long. With that, it fits in nemesis.MaxLong.
const LongLimit = 256 << 10

// A Long is the head of an eager message whose count may be too much for a header.
type Long struct{ Count int }

// An RTS is a request to send.
type RTS struct {
	Size, Count int
	Address     uint64 // of the bytes, if they may go by direct copy
	Sender      ID
	HeadStart   uint32 // 1 if the bytes are right behind it, in a copy buffer
}

// A CTS is a clear to send.
type CTS struct {
	Size             int    // how much of the message is wanted
	Address          uint64 // where to, for direct copy
	Sender, Receiver ID
	Ticket           lmt.Ticket // for direct copy
	Way              lmt.Way
}

// A Done tells a sender that its message has matched, and that nothing more is needed of it.
type Done struct{ Sender ID }

// A Note is what one rank's diagnostics tell another's about its next message.
type Note struct {
	Checksum uint32
	SentAt   int64
}

// A Notice is what the layer above tells another rank about a context, outside the order of messages.
type Notice struct{ Context, A, B uint64 }

// DataHeader names the receive in the header, so that the payload can be only
// the bytes, and be read straight into their place.
func DataHeader(receiver ID) nemesis.Header {
	return nemesis.Header{Kind: KindData, Context: uint64(receiver)}
}

// Decode fills *p, and reports whether the payload had its length.
func Decode[P RTS | CTS | Done | Note | Notice | ID](p *P, payload []byte) bool {
	return copy(layout.BytesOf(p), payload) == len(payload) && len(payload) == len(layout.BytesOf(p))
}

// DecodeFirst is Decode for the start of a payload, and returns the rest.
func DecodeFirst[P Long | RTS | CTS](p *P, payload []byte) (rest []byte, valid bool) {
	n := copy(layout.BytesOf(p), payload)
	return payload[n:], n == len(layout.BytesOf(p))
}

// An Envelope is what a receiver knows of a message before it has the bytes.
type Envelope struct {
	Key  match.Key
	Sig  layout.Sig
	From int32 // the sender's rank in the job
	Kind uint8
	RTS        // as far as the kind has one
	Note *Note // nil without diagnostics
}

// KeyOf returns what the message with that header is matched by.
func KeyOf(h *nemesis.Header) match.Key {
	return match.Key{Context: h.Context, Source: h.Source, Tag: h.Tag}
}

// Decode reads a message's first packet, and returns the bytes of the message that came in it,
// or for an RTS what follows that.
func (env *Envelope) Decode(from int, h *nemesis.Header, payload []byte) (message []byte, valid bool) {
	env.Key, env.Sig, env.From, env.Kind = KeyOf(h), layout.Sig(h.Sig), int32(from), h.Kind
	env.Size, env.Count = len(payload), int(h.Count)
	switch h.Kind {
	case KindEager:
		message, valid = payload, true
	case KindSync:
		env.Size = max(env.Size-IDBytes, 0)
		message, valid = payload[:env.Size], Decode(&env.Sender, payload[env.Size:])
	case KindLong:
		var head Long
		message, valid = DecodeFirst(&head, payload)
		env.Kind, env.Size, env.Count = KindEager, len(message), head.Count
		valid = valid && env.Size <= LongLimit
	case KindGift:
		valid = Decode(&env.RTS, payload)
	case KindRTS:
		message, valid = DecodeFirst(&env.RTS, payload)
		valid = valid && new(lmt.End).Set(env.Address, message)
	}
	return message, valid && env.Count >= 0 && env.Count <= env.Size
}
