package mpio

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

const (
	aclAttribute = "system.posix_acl_access"
	maxACLBytes  = 64 << 10 // the kernel's limit on an attribute
)

// inheritACL gives the draft its target's ACL. The group bits of a file
// that has one are its mask, so without it the group could gain by them.
func (d *draft) inheritACL() error {
	old, err := d.folder.OpenFile(d.target, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	acl := make([]byte, maxACLBytes)
	n, err := unix.Fgetxattr(int(old.Fd()), aclAttribute, acl)
	if err == nil {
		err = unix.Fsetxattr(int(d.file.Fd()), aclAttribute, acl[:n], 0)
	}
	if err != nil && !errors.Is(err, unix.ENODATA) && !errors.Is(err, unix.ENOTSUP) {
		return errors.Join(fmt.Errorf("cannot give the new file the old one's ACL: %w", err), old.Close())
	}
	return old.Close()
}
