package mpio

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi"
)

// A draft is one rank's hold on a created file until Close. It is a hidden file
// beside its target, whose name follows from the target's.
//
// Its owner, rank 0, holds an flock on it, which the kernel releases if that rank dies.
// Only a process that holds the lock of the file which has the draft's name may remove or
// rename it. So a locked draft is being written, and an unlocked one is stale. A stale one
// is removed and never reused, since other ranks of its job may still be writing to it.
type draft struct {
	folder       *os.Root
	name, target string      // in folder
	old          fs.FileInfo // of the target; nil if there is none

	file  *os.File // nil until claim or join
	owned bool     // this rank has the lock, and file still has the name
}

const (
	// shownName is how many bytes of the target's name its draft's has. With the
	// rest that fits any file system's limit, eCryptfs's 143 included.
	shownName = 64

	// maxRaces bounds the attempts of a call that other jobs keep overtaking.
	maxRaces = 100
)

var errBusy = errs.New(fs.ErrExist, "it is being written: another Create of it, in this job or another, has not been closed or discarded")

// draftName has a hash in it, so that it is no user's file, nor the draft of another long name.
func draftName(target string) string {
	shown := strings.ToValidUTF8(target[:min(len(target), shownName)], "")
	sum := sha256.Sum256([]byte(target))
	return fmt.Sprintf(".%s.%x.mpio-draft", shown, sum[:12])
}

// claim makes the draft, as its owner.
func (d *draft) claim() error {
	mode := fs.FileMode(0o666)
	if d.old != nil {
		mode = 0o600 // until it has the old file's group
	}
	for range maxRaces {
		file, err := d.folder.OpenFile(d.name, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
		if err == nil {
			d.owned, err = d.lock(file)
			if d.owned {
				d.file = file
				// Whoever may replace the old file must be able to try the lock, and so to remove a stale draft.
				return d.inherit(0o600)
			}
			if err != nil && !errors.Is(err, errBusy) { // there are no locks here, so nobody else can have it
				err = errors.Join(err, d.folder.Remove(d.name))
			}
			err = errors.Join(err, file.Close())
		} else if errors.Is(err, fs.ErrExist) {
			if err = d.removeStale(); errors.Is(err, fs.ErrPermission) {
				err = fmt.Errorf("an earlier draft is in the way; have its owner remove it, once no job is writing it: %w", err)
			}
		}
		if err != nil {
			return err
		}
	}
	return errBusy
}

// removeStale removes the file that has the draft's name, unless that is being written.
func (d *draft) removeStale() error {
	info, err := d.folder.Lstat(d.name)
	if err != nil {
		return unlessGone(err)
	}
	if !info.Mode().IsRegular() {
		return errs.New(fs.ErrExist, "%s is in the way of its draft, and is not one; move it", d.name)
	}
	file, err := d.folder.OpenFile(d.name, os.O_RDWR, 0) // NFS locks only what is open for writing
	if errors.Is(err, fs.ErrPermission) {
		file, err = d.folder.Open(d.name)
	}
	if err != nil {
		return unlessGone(err)
	}
	held, err := d.lock(file)
	if held {
		err = d.folder.Remove(d.name)
	}
	return errors.Join(err, file.Close())
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// lock locks file, and reports whether that still has the draft's name.
func (d *draft) lock(file *os.File) (bool, error) {
	switch err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
	case errors.Is(err, unix.EWOULDBLOCK):
		return false, errBusy
	case err != nil:
		return false, fmt.Errorf("cannot lock its draft, so its file system may need mounting with flock: %w", err)
	}
	named, err := d.folder.Lstat(d.name)
	if err != nil {
		return false, unlessGone(err)
	}
	return isFile(file, named)
}

func isFile(file *os.File, other fs.FileInfo) (bool, error) {
	info, err := file.Stat()
	return err == nil && os.SameFile(info, other), err
}

// join opens the draft that its owner has made, and has written mark in.
func (d *draft) join(mark []byte) (err error) {
	found := make([]byte, len(mark))
	d.file, err = d.folder.OpenFile(d.name, os.O_RDWR, 0)
	if err == nil {
		err = readFull(d.file, found, 0)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errShrunk) || err == nil && string(found) != string(mark) {
		return fmt.Errorf("%w: rank 0's new %w here; %s", mpi.ErrArg, fs.ErrNotExist, adviceOneFile)
	}
	return err
}

const adviceOneFile = "the ranks must see one file system and pass one path, which if relative needs one working directory"

var errDraftLost = errs.New(fs.ErrNotExist, "its draft has been removed")

// use calls f with a descriptor of its own. NFS shows a host's writes to another
// only if the one closes the file and the other then opens it.
func (d *draft) use(f func(*os.File) error) error {
	file, err := d.folder.OpenFile(d.name, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return errDraftLost
	} else if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		err = d.checkIs(info)
	}
	if err == nil {
		err = f(file)
	}
	return errors.Join(err, file.Close())
}

// checkIs returns an error unless info, of what now has the draft's name, is of this draft.
func (d *draft) checkIs(info fs.FileInfo) error {
	same, err := isFile(d.file, info)
	if err == nil && !same {
		return errDraftLost
	}
	return err
}

// checkNamed returns an error if somebody has removed the draft by hand. Its name may then be another job's.
func (d *draft) checkNamed() error {
	info, err := d.folder.Lstat(d.name)
	if errors.Is(err, fs.ErrNotExist) {
		return errDraftLost
	} else if err != nil {
		return err
	}
	return d.checkIs(info)
}

// commit puts the draft in its target's place. Every rank has synced it.
func (d *draft) commit() error {
	if d.old != nil {
		if now, err := d.folder.Lstat(d.target); err == nil && os.SameFile(now, d.old) {
			d.old = now // its permissions may have changed since Create
		}
		if err := errors.Join(d.inherit(0), d.file.Sync()); err != nil {
			return err
		}
	}
	if err := d.checkNamed(); err != nil {
		return err
	}
	if err := d.folder.Rename(d.name, d.target); err != nil {
		return err
	}
	d.owned = false
	folder, err := d.folder.Open(".")
	if err == nil {
		if err = folder.Sync(); errors.Is(err, syscall.EINVAL) { // some file systems sync no folders
			err = nil
		}
		err = errors.Join(err, folder.Close())
	}
	if err != nil {
		return fmt.Errorf("the new file is in place, but a power cut may bring the old one back: %w", err)
	}
	return nil
}

// inherit gives the draft the old file's permissions and the extra ones, and its owner and group as far as this user may.
func (d *draft) inherit(extra fs.FileMode) error {
	if d.old == nil {
		return nil
	}
	mode, old := d.old.Mode().Perm()|extra, d.old.Sys().(*syscall.Stat_t)
	if d.file.Chown(int(old.Uid), int(old.Gid)) != nil && d.file.Chown(-1, int(old.Gid)) != nil {
		mode = mode&^0o070 | mode&0o007<<3 // the draft's group is not the old file's, so it gets what others had
	} else if err := d.inheritACL(); err != nil {
		return err
	}
	if err := d.file.Chmod(mode); err != nil {
		// A file system with one mode for all its files may refuse, and then needs none.
		if info, _ := d.file.Stat(); info == nil || info.Mode().Perm() != d.old.Mode().Perm() {
			return err
		}
	}
	return nil
}

// remove removes the draft, if this rank owns it and has not committed it.
func (d *draft) remove() error {
	if !d.owned {
		return nil
	}
	d.owned = false
	if err := d.checkNamed(); err != nil {
		return unlessGone(err)
	}
	return d.folder.Remove(d.name)
}

// close removes the draft as remove does, and lets go of it.
func (d *draft) close() error {
	err := d.remove()
	if d.file != nil {
		err = errors.Join(err, d.file.Close())
	}
	return errors.Join(err, d.folder.Close())
}
