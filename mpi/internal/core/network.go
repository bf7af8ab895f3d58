package core

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/nemesis"
	"github.com/nempi/nempi/nemesis/tcp"
	"github.com/nempi/nempi/shmseg"
)

// A rank that loses a peer waits before it aborts, so that the first cause is
// the one that is named. Another launcher gets a moment to pass on the peer's own
// abort. nempi's mpirun sees every death itself, and may be giving the
// survivors time to save their work.
const lossDelay, lossDelayOurs = time.Second, 5 * time.Second

// NewCipher returns the encryption of the job with that secret. It is nil unless
// the program imports mpitls, which sets it.
var NewCipher func(secret string) (tcp.Cipher, error)

// checkEncryption refuses settings that the program cannot honour, even if this job has no use for them.
func checkEncryption(s job.Settings) error {
	if s.Encrypt && NewCipher == nil {
		return errs.New(errs.Arg, `NEMPI_ENCRYPT is on, and this program cannot encrypt; import _ "github.com/nempi/nempi/mpi/mpitls"`)
	}
	return nil
}

// cipherFor returns nil for a job in the clear.
func cipherFor(s job.Settings, secret string) (tcp.Cipher, error) {
	if err := checkEncryption(s); err != nil || !s.Encrypt {
		return nil, err
	}
	return NewCipher(secret)
}

// listen opens the rank's port, and publishes what others need to call it.
func (h *process) listen(p *job.Place) (err error) {
	h.listener, err = tcp.Listen(p)
	if err != nil {
		return err
	}
	if p.Rank == 0 {
		if err := h.client.Put(secretKey, rand.Text()); err != nil {
			return err
		}
	}
	return h.client.Put(fmt.Sprintf(cardKey, p.Rank), h.listener.Card())
}

// connect returns the rank's link to other hosts.
func (h *process) connect(p *job.Place, segment *shmseg.Segment) (*tcp.Link, error) {
	secret, err := h.client.Get(secretKey)
	if err != nil {
		return nil, err
	}
	cipher, err := cipherFor(p.Settings, secret)
	if err != nil {
		return nil, err
	}
	config := tcp.Config{
		Cipher:   cipher,
		Listener: h.listener,
		Secret:   secret,
		Card:     func(rank int) (string, error) { return h.client.Get(fmt.Sprintf(cardKey, rank)) },
		Lost:     func(loss error) { h.lose(p.Rank, loss, tcp.Died(loss)) },
	}
	if h.options.Grace {
		config.PeerLost = h.reportSeverance
	}
	link := tcp.New(p, segment.Bell(p.OwnLocalRank()), config)
	// Only nempi's mpirun is sure to end a job that has lost a rank. Elsewhere every
	// rank must be missed by some other, even if it has never sent a message.
	if !h.reports && p.OwnLocalRank() == 0 {
		link.Connect(nextLeader(p))
	}
	return link, nil
}

// lose ends the job over a peer that has died, or cannot be reached.
func (h *process) lose(rank int, loss error, died bool) {
	switch {
	case died && h.reports:
		time.Sleep(lossDelayOurs)
	case died:
		time.Sleep(lossDelay)
	}
	h.abort(rank, 1, loss.Error())
}

// connect joins the hosts of a Local over loopback, and returns each rank's link.
// With one host they are nil.
func (h *goroutines) connect(places []job.Place, segments []*shmseg.Segment) ([]nemesis.Network, error) {
	links := make([]nemesis.Network, len(places))
	if places[0].Hosts == nil {
		return links, checkEncryption(places[0].Settings)
	}
	secret := rand.Text()
	cipher, err := cipherFor(places[0].Settings, secret)
	if err != nil {
		return nil, err
	}
	listeners := make([]*tcp.Listener, len(places))
	for rank := range listeners {
		listeners[rank], err = tcp.Listen(&places[rank])
		if err != nil {
			for _, l := range listeners[:rank] {
				l.Close()
			}
			return nil, err
		}
	}
	for rank := range links {
		p := &places[rank]
		links[rank] = tcp.New(p, segments[rank].Bell(p.OwnLocalRank()), tcp.Config{
			Listener: listeners[rank],
			Secret:   secret,
			Cipher:   cipher,
			Card:     func(rank int) (string, error) { return listeners[rank].Card(), nil },
			Lost:     func(loss error) { h.fail(rank, loss) },
		})
	}
	return links, nil
}
