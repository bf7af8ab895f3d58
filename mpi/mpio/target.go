package mpio

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi"
)

// locate opens the folder of the file that path names, if Create may put one there. It makes nothing.
func locate(path string) (*draft, error) {
	dir, target, old, err := findTarget(path)
	if err != nil {
		return nil, err
	}
	// A rename would replace a file that the user has protected, where os.Create refuses.
	if old != nil {
		if err := unix.Access(path, unix.W_OK); err != nil {
			return nil, &fs.PathError{Op: "replace", Path: path, Err: err}
		}
	}
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &draft{folder: folder, name: draftName(target), target: target, old: old}, nil
}

// findTarget is followLinks, checked against the kernel. Only that knows where a link such as /dev/stdout
// leads: its text may name no file, or another. The two also differ if a job replaces the file between them.
func findTarget(path string) (dir, name string, old fs.FileInfo, err error) {
	for range maxRaces {
		info, err := os.Stat(path)
		if err == nil {
			err = checkRegular(info)
		} else if path != "" {
			err = unlessGone(err)
		}
		if err != nil {
			return "", "", nil, err
		}
		dir, name, old, err = followLinks(path)
		if err != nil || info == nil && old == nil || os.SameFile(info, old) {
			return dir, name, old, err
		}
	}
	return "", "", nil, errs.New(mpi.ErrArg, "it leads to a file that has no name here, and so cannot be replaced; pass a path in a folder")
}

func checkRegular(info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return fmt.Errorf("%w: it %w", mpi.ErrArg, syscall.EISDIR)
	case !info.Mode().IsRegular():
		return errs.New(mpi.ErrArg, "it is not a regular file: its mode is %v", info.Mode())
	}
	return nil
}

// maxLinks is how many symbolic links Linux follows in a path.
const maxLinks = 40

// followLinks returns the folder and name that path leads to, and the file
// there, which is nil if there is none. It cleans no path, since "link/.." is not ".".
func followLinks(path string) (dir, name string, info fs.FileInfo, err error) {
	for range maxLinks + 1 {
		dir, name = filepath.Split(path)
		info, err = os.Lstat(path)
		if err != nil {
			return dir + ".", name, nil, unlessGone(err)
		}
		err = checkOwner(dir+".", info)
		if err != nil || info.Mode().Type() != fs.ModeSymlink {
			return dir + ".", name, info, err
		}
		path, err = os.Readlink(path)
		if err != nil {
			return "", "", nil, err
		}
		if !filepath.IsAbs(path) {
			path = dir + path
		}
	}
	return "", "", nil, syscall.ELOOP
}

// checkOwner refuses another user's file or link in a public folder such as /tmp. That
// is the rule of Linux's protected_symlinks and protected_regular, which the kernel does
// not apply to a rename. Without it, that user could choose which file is replaced (by a
// link), or own the new file (which inherits the old one's owner).
func checkOwner(dir string, entry fs.FileInfo) error {
	const public = fs.ModeSticky | 0o002
	folder, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if owner := ownerOf(entry); folder.Mode()&public == public && owner != os.Geteuid() && owner != ownerOf(folder) {
		return errs.New(fs.ErrPermission, "%q belongs to another user, in a folder that all may write; choose another path", entry.Name())
	}
	return nil
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
