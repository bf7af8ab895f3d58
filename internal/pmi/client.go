package pmi

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nempi/nempi/internal/nosignal"
)

// Launchers lose or cut a larger put, and still report success.
const (
	maxPutKey   = 63
	maxPutValue = 899
)

// outputPatience is how long an abort waits for the launcher to read the rank's last output.
const outputPatience = time.Second

// ErrNoKey is wrapped by the error of a Get for a key that nobody has put.
var ErrNoKey = errors.New("no such key")

// ErrEnding is the error of a Barrier that some rank will never reach. The launcher says why.
var ErrEnding = errors.New("the job is ending before all its ranks have started")

var errFinalized = errors.New("already finalized")

// A Client is one rank's connection to its launcher. Its methods are safe from
// any goroutine; requests take turns.
type Client struct {
	rank, size int
	kvs        string // the job's name at the launcher
	ours       bool   // the launcher is nempi's mpirun, and reports an abort's reason
	options    Options
	maxes      maxes
	conn       nosignal.Socket

	noting       sync.Mutex // held for all the lines of a note
	onWaitReport atomic.Pointer[func(int)]
	onNotice     atomic.Pointer[func(Notice)]
	lastNotice   chan struct{} // closed once it has been heeded; only listen touches it

	turn    sync.Mutex   // held from a request until its reply
	replies chan message // from listen to the holder of turn; closed when listen ends
	cause   error        // why listen ended; read only once replies is closed

	finalizing atomic.Bool // from here on the launcher may hang up

	mu     sync.Mutex // guards the next two
	lost   bool
	onLost []func()
}

// open takes over the socket fd, and greets the launcher.
func open(fd, rank, size int) (*Client, error) {
	// Without blocking, listen waits in the runtime's poller and holds no thread.
	if err := syscall.SetNonblock(fd, true); err != nil {
		return nil, fmt.Errorf("pmi: PMI_FD=%d: %w", fd, err)
	}
	c := &Client{rank: rank, size: size, conn: nosignal.Socket{File: os.NewFile(uintptr(fd), "PMI_FD")}, replies: make(chan message, 1)}
	go c.listen()
	if err := c.greet(); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *Client) greet() error {
	m, err := c.call("init", " pmi_version=1 pmi_subversion=1", "response_to_init")
	if err != nil {
		return err
	}
	c.ours = m.get("launcher") == launcherName
	if c.ours {
		c.options = optionsOf(m)
	} else if err := c.askMaxes(); err != nil {
		return err
	}
	m, err = c.call("get_my_kvsname", "", "my_kvsname")
	if err != nil {
		return err
	}
	c.kvs = m.get("kvsname")
	return nil
}

// maxes are the sizes of a launcher's buffers for a key and a value, which
// include a closing NUL; or 0 where it has not said.
type maxes struct{ key, value int }

func (c *Client) askMaxes() error {
	m, err := c.call("get_maxes", "", "maxes")
	if m == nil {
		return err
	}
	c.maxes.key, _ = strconv.Atoi(m.get("keylen_max"))
	c.maxes.value, _ = strconv.Atoi(m.get("vallen_max"))
	return nil
}

// check returns an error if the launcher would lose or cut a put.
func (m maxes) check(key, value string) error {
	const advice = "raise that limit, or start the job with nempi's mpirun"
	switch {
	case m.key > 0 && len(key) >= m.key:
		return fmt.Errorf("pmi: the launcher's keys are too short (keylen_max=%d) for %s; %s", m.key, key, advice)
	case m.value > 0 && len(value) >= m.value:
		return fmt.Errorf("pmi: the launcher's values are too short (vallen_max=%d) for the %d bytes of %s; %s", m.value, len(value), key, advice)
	}
	return nil
}

// listen is the socket's only reader, so it sees the launcher go whether or
// not a request is pending.
func (c *Client) listen() {
	for d := newReplyDecoder(c.conn); c.cause == nil; {
		m, err := d.next()
		switch {
		case errors.Is(err, errMalformed):
			c.cause = fmt.Errorf("the launcher's answer is %w", err)
		case errors.Is(err, os.ErrDeadlineExceeded):
			c.cause = errFinalized
		case err != nil:
			c.cause = errors.New("the launcher has gone")
		case m.cmd() == askForReport && c.onWaitReport.Load() != nil:
			number, _ := strconv.Atoi(m.get("number")) // the launcher ignores a wrong one
			go (*c.onWaitReport.Load())(number)
		case m.cmd() == "notice" && c.onNotice.Load() != nil:
			c.heed(m)
		default:
			select {
			case c.replies <- m:
			default:
				c.cause = fmt.Errorf("the launcher sent %.60q unasked", m.cmd())
			}
		}
	}
	close(c.replies)
	if c.finalizing.Load() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lost = true
	for _, f := range c.onLost {
		go f()
	}
}

// call makes one request. When the launcher refuses it, call returns the reply
// as well as an error.
func (c *Client) call(cmd, words, want string) (message, error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	if _, err := c.conn.WriteString("cmd=" + cmd + words + "\n"); errors.Is(err, os.ErrClosed) {
		return nil, fmt.Errorf("pmi: %s: %w", cmd, errFinalized)
	} else if err != nil {
		return nil, fmt.Errorf("pmi: %s: the launcher has gone: %w", cmd, err)
	}
	m, ok := <-c.replies
	switch {
	case !ok:
		return nil, fmt.Errorf("pmi: %s: %w", cmd, c.cause)
	case m.cmd() != want:
		return nil, fmt.Errorf("pmi: %s: the launcher answered %.60q, not %q", cmd, m.cmd(), want)
	case m.failed():
		return m, fmt.Errorf("pmi: %s: the launcher refused: rc=%s msg=%s", cmd, m.get("rc"), m.get("msg"))
	}
	return m, nil
}

// Rank returns this process's rank in the job.
func (c *Client) Rank() int { return c.rank }

// Size returns the number of ranks in the job.
func (c *Client) Size() int { return c.size }

// Put publishes value under key, for every rank to Get after the next Barrier.
// Put each key once. Both are printable ASCII with no space or "=", and not
// empty; a key has under 64 bytes, and a value under 900, unless the launcher
// has said that it holds less.
func (c *Client) Put(key, value string) error {
	if err := errors.Join(checkWord("key", key, maxPutKey), checkWord("value", value, maxPutValue)); err != nil {
		return err
	}
	if err := c.maxes.check(key, value); err != nil {
		return err
	}
	_, err := c.call("put", " kvsname="+c.kvs+" key="+key+" value="+value, "put_result")
	return err
}

func checkWord(what, s string, limit int) error {
	if s == "" || len(s) > limit {
		return fmt.Errorf("pmi: %s %.60q has %d bytes; it must have 1 to %d", what, s, len(s), limit)
	}
	if strings.ContainsFunc(s, func(r rune) bool { return !plain(r) }) {
		return fmt.Errorf(`pmi: %s %.60q must be printable ASCII, with no space or "="`, what, s)
	}
	return nil
}

// Barrier returns once every rank has called it.
func (c *Client) Barrier() error {
	m, err := c.call("barrier_in", "", "barrier_out")
	if m.get("msg") == endingMessage {
		return ErrEnding
	}
	return err
}

// Get returns the value that a rank put under key before the last Barrier.
func (c *Client) Get(key string) (string, error) {
	if err := checkWord("key", key, maxPutKey); err != nil {
		return "", err
	}
	m, err := c.call("get", " kvsname="+c.kvs+" key="+key, "get_result")
	switch {
	case m == nil:
		return "", err
	case m.failed():
		return "", fmt.Errorf("pmi: get %q: %w", key, ErrNoKey)
	}
	return m.get("value"), nil
}

// Hosts returns the index of each rank's host, or nil if the launcher does not
// say, or not in a form that we know. Every rank of a job gets the same answer.
func (c *Client) Hosts() ([]int, error) {
	pattern, err := c.Get(mappingKey)
	if err != nil && !errors.Is(err, ErrNoKey) {
		return nil, err
	}
	return parseMapping(pattern, c.size), nil
}

// Finalize tells the launcher that this rank may now exit, and hangs up.
func (c *Client) Finalize() error {
	c.finalizing.Store(true)
	_, err := c.call("finalize", "", "finalize_ack")
	c.close()
	return err
}

// close leaves the socket blocking, as it was: a wrapper shares that setting,
// and may start another program on it.
func (c *Client) close() {
	c.finalizing.Store(true)
	if raw, err := c.conn.SyscallConn(); err == nil {
		// listen must be out of its read first, or that could block for ever.
		_ = c.conn.SetReadDeadline(time.Now())
		for range c.replies {
		}
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetNonblock(int(fd), false) })
	}
	_ = c.conn.Close() // nothing is buffered
}

// Abort asks the launcher to end the job with the exit status code, or 1 if
// that is not in 1 to 255. The user reads reason after "rank N ". Abort waits
// for no other request, and returns: the caller should then exit.
func (c *Client) Abort(code int, reason string) {
	reason = oneLine(reason)
	request := fmt.Sprintf("cmd=abort exitcode=%d", exitStatus(code))
	if c.ours {
		if _, err := c.conn.WriteString(request + " reason=" + escape(reason) + "\n"); err == nil {
			return
		}
	}
	// The reason goes first, since the launcher may kill this process at once.
	// Hydra also drops the output that it has not read by then.
	fmt.Fprintf(os.Stderr, "nempi: rank %d %s\n", c.rank, reason)
	deadline := time.Now().Add(outputPatience)
	awaitRead(os.Stderr, deadline)
	awaitRead(os.Stdout, deadline)
	_, _ = c.conn.WriteString(request + "\n") // a launcher that has gone needs no telling
}

// OnLost has f called once, in a goroutine of its own, if the launcher hangs
// up before Finalize, or has already.
func (c *Client) OnLost(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lost {
		go f()
		return
	}
	c.onLost = append(c.onLost, f)
}
