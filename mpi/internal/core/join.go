package core

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/pmi"
	"github.com/nempi/nempi/mpi/internal/observe"
	"github.com/nempi/nempi/nemesis"
	"github.com/nempi/nempi/nemesis/tcp"
	"github.com/nempi/nempi/shmseg"
)

// protocol names the layout of the segment and the meaning of packets. Change
// it with either. It is a variable so that a test can link a rank with another.
var protocol = "11"

// The keys that ranks publish through the launcher.
const (
	protocolKey = "nempi-protocol"
	secretKey   = "nempi-secret"
	cardKey     = "nempi-card-%d"    // where this rank listens
	machineKey  = "nempi-machine-%d" // of this rank, if the launcher gives no mapping
	segmentKey  = "nempi-segment-%d" // of the host whose lowest rank this is
)

// A StartError is a failure to join a job, with the means to end that job.
type StartError struct {
	cause error
	host  *process
}

func (e *StartError) Error() string { return e.cause.Error() }
func (e *StartError) Unwrap() error { return e.cause }

// Abort ends the job, whose other ranks may be waiting for this one, and never returns.
func (e *StartError) Abort() {
	if errors.Is(e.cause, pmi.ErrEnding) {
		e.host.endProfile()
		os.Exit(1)
	}
	e.host.abort(0, 1, "could not start: "+e.Error())
}

// Join makes this process a rank of its launcher's job, or of a job of one. Its
// error is a *StartError.
func Join() (*World, error) {
	client, err := pmi.Connect()
	h := &process{client: client}
	var w *World
	if err == nil {
		w, err = h.join()
	}
	if err != nil {
		return nil, &StartError{err, h}
	}
	return w, nil
}

// A process is the host of a rank that is a process of its own.
type process struct {
	client   *pmi.Client // nil without a launcher
	reports  bool        // the launcher is nempi's mpirun, and collects diagnostics
	options  pmi.Options
	observer *observe.Observer // nil until the rank has joined
	segment  *shmseg.Segment
	direct   directCopy
	listener *tcp.Listener // nil while all ranks share a host
	link     *tcp.Link     // likewise

	stopProfile func() error // nil without -cpuprofile
	peerFailed  atomic.Bool  // under -grace, a rank has failed
}

func (h *process) join() (w *World, err error) {
	p := &job.Place{Size: 1, MachineRanks: 1, Neighbours: []int{0}}
	if h.client != nil {
		p.Rank, p.Size = h.client.Rank(), h.client.Size()
		h.options, h.reports = h.client.Options()
		h.client.OnLost(func() {
			fmt.Fprintf(os.Stderr, "nempi: rank %d ends, because its launcher has gone\n", p.Rank)
			os.Exit(1)
		})
	}
	settings, warnings, err := job.ReadSettings(os.Environ())
	if err != nil {
		return nil, err
	}
	if err := checkEncryption(settings); err != nil {
		return nil, err
	}
	for i := 0; p.Rank == 0 && i < len(warnings); i++ {
		fmt.Fprintln(os.Stderr, "nempi: warning:", warnings[i])
	}
	settings.Check, settings.Grace = h.options.Check, h.options.Grace
	p.Settings = settings
	if err := h.startProfile(p.Rank); err != nil {
		return nil, err
	}
	ctx, joined := h.heedNotices()
	defer func() { joined(w) }()
	segment, err := h.share(ctx, p)
	if err != nil {
		return nil, err
	}
	h.segment = segment
	cores := declareCores(p, segment)
	if err := h.prepareDirectCopy(p); err != nil {
		return nil, err
	}
	if p.Size > 1 {
		if !h.reports { // nempi's mpirun sees every death itself
			segment.WatchNeighbours(p.Rank, func(loss error) { h.lose(p.Rank, loss, true) })
		}
		if err := h.client.Barrier(); err != nil {
			return nil, err
		}
	}
	cores.apply(p)
	if err := h.tryDirectCopy(p); err != nil {
		return nil, err
	}
	var network nemesis.Network
	if h.listener != nil {
		h.link, err = h.connect(p, segment)
		if err != nil {
			return nil, err
		}
		network = h.link
	}
	w = newWorld(p, segment, h.direct.copier, network, h, os.Stderr)
	h.watch(w)
	return w, nil
}

// share finds p's neighbours, and returns the segment that they have in common.
func (h *process) share(ctx context.Context, p *job.Place) (*shmseg.Segment, error) {
	if p.Size == 1 {
		return shmseg.OnHeap(p)[0], nil
	}
	machines, err := h.machines(p)
	if err != nil {
		return nil, err
	}
	locate(p, machines)
	if len(p.Neighbours) > job.MaxNeighbours {
		return nil, fmt.Errorf("%d ranks share this host, and the limit is %d", len(p.Neighbours), job.MaxNeighbours)
	}
	if p.Hosts != nil {
		if err := h.listen(p); err != nil {
			return nil, err
		}
	}
	obtain := h.fetchSegment
	if p.Neighbours[0] == p.Rank {
		obtain = h.createSegment
	}
	return obtain(ctx, p)
}

func (h *process) createSegment(ctx context.Context, p *job.Place) (*shmseg.Segment, error) {
	segment, err := shmseg.Create(p)
	if err != nil {
		return nil, err
	}
	if len(p.Neighbours) == 1 {
		return segment, h.agree(p)
	}
	offer, err := segment.Offer()
	if err != nil {
		return nil, err
	}
	defer offer.Close()
	if err := h.client.Put(fmt.Sprintf(segmentKey, p.Rank), offer.Ticket()); err != nil {
		return nil, err
	}
	if err := h.agree(p); err != nil {
		return nil, err
	}
	return segment, offer.Serve(ctx)
}

func (h *process) fetchSegment(ctx context.Context, p *job.Place) (*shmseg.Segment, error) {
	if err := h.agree(p); err != nil {
		return nil, err
	}
	ticket, err := h.client.Get(fmt.Sprintf(segmentKey, p.Neighbours[0]))
	if err != nil {
		return nil, err
	}
	segment, err := shmseg.Fetch(ctx, p, ticket)
	if err != nil && h.options.Grace {
		select { // mpirun may be about to say that a rank has failed
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(lossDelay):
		}
	}
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOENT) {
		err = fmt.Errorf("%w; the launcher put both ranks on one host, but unless that rank has died, "+
			"they are in different containers or network namespaces: "+
			"set NEMPI_TRANSPORT=tcp, and NEMPI_IFACE to an interface or subnet that joins them", err)
	}
	return segment, err
}

// agree passes the barrier that makes all puts visible, and checks that this
// rank speaks rank 0's protocol, over rank 0's transport, and encrypts if that does.
func (h *process) agree(p *job.Place) error {
	mine := protocol + "-" + shmseg.Flavour
	transport, encrypt := "auto", "off"
	if p.Settings.TCPOnly {
		transport = "tcp"
	}
	if p.Settings.Encrypt {
		encrypt = "on"
	}
	if p.Rank == 0 {
		if err := h.client.Put(protocolKey, mine+"/"+transport+"/"+encrypt); err != nil {
			return err
		}
	}
	if err := h.client.Barrier(); err != nil {
		return err
	}
	theirs, err := h.client.Get(protocolKey)
	theirs, theirTransport, _ := strings.Cut(theirs, "/")
	theirTransport, theirEncrypt, _ := strings.Cut(theirTransport, "/")
	switch {
	case errors.Is(err, pmi.ErrNoKey):
		return notNempi(0)
	case err == nil && theirs != mine:
		return fmt.Errorf("ranks %d and 0 were built with incompatible versions of nempi (protocols %s and %s); rebuild both with one version",
			p.Rank, mine, theirs)
	case err == nil && theirTransport != transport:
		return fmt.Errorf("NEMPI_TRANSPORT is %s on rank %d and %s on rank 0; give every rank the same", transport, p.Rank, theirTransport)
	case err == nil && theirEncrypt != encrypt:
		return fmt.Errorf("NEMPI_ENCRYPT is %s on rank %d and %s on rank 0; give every rank the same", encrypt, p.Rank, theirEncrypt)
	}
	return err
}

func notNempi(rank int) error {
	return fmt.Errorf("rank %d is not a nempi program; one job cannot mix nempi with another MPI", rank)
}

func (h *process) abort(rank, code int, reason string) {
	if h.client != nil {
		h.handInLast()
		h.client.Abort(code, reason)
	} else {
		fmt.Fprintf(os.Stderr, "nempi: rank %d %s\n", rank, reason)
	}
	os.Exit(code)
}

func (h *process) leave() error {
	if h.client == nil {
		return nil
	}
	h.segment.Part()
	h.handInLast()
	return h.client.Finalize()
}
