// Package mpitls lets a program encrypt what its ranks send between hosts. Import it for
// its effect, and run the job with NEMPI_ENCRYPT=on:
//
//	import _ "github.com/nempi/nempi/mpi/mpitls"
//
// Every TCP connection between two ranks is then TLS 1.3, and each end proves that it
// belongs to the job. There are no certificates to manage. Without the variable the
// import changes nothing. With the variable and without the import, Init returns an
// error.
//
// It is a package of its own because it imports net, which makes a plain go build link
// the C library. Build with CGO_ENABLED=0 to keep the program static.
package mpitls

import (
	"github.com/nempi/nempi/internal/jobtls"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/nemesis/tcp"
)

func init() {
	core.NewCipher = func(secret string) (tcp.Cipher, error) { return jobtls.Streams(secret, "ranks") }
}
