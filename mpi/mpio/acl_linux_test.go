package mpio

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/mpi"
)

func TestAnACLIsKept(t *testing.T) {
	const version, owner, namedUser, group, mask, others, noID = 2, 0x01, 0x02, 0x04, 0x10, 0x20, 1<<32 - 1
	type entry struct {
		Tag, Permissions uint16
		ID               uint32
	}
	acl := ok(binary.Append(binary.LittleEndian.AppendUint32(nil, version), binary.LittleEndian, []entry{
		{owner, 6, noID}, {namedUser, 6, uint32(os.Getuid())}, {group, 0, noID}, {mask, 6, noID}, {others, 0, noID},
	}))
	path := filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	err := unix.Setxattr(path, aclAttribute, acl, 0)
	if errors.Is(err, unix.ENOTSUP) {
		t.Skip("this file system has no ACLs")
	}
	require.NoError(t, err)

	runOn(t, 2, 1, func(c *mpi.Comm) { must.NoError(ok(Create(c, path)).Close()) })

	kept := make([]byte, maxACLBytes)
	n, err := unix.Getxattr(path, aclAttribute, kept)
	require.NoError(t, err)
	require.Equal(t, acl, kept[:n])
}
