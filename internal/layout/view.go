package layout

// A View is a Buffer, or the reason why it could not be made. Package mpi
// defines its View as this, so that its subpackages can convert one.
type View struct {
	buf Buffer
	err error
}

// NewView returns the view of what a constructor of Buffers has returned.
func NewView(buf Buffer, err error) View { return View{buf, err} }

// Buffer returns the view's memory. It means nothing unless Err is nil.
func (v *View) Buffer() *Buffer { return &v.buf }

// Err returns the error in the view's arguments.
func (v *View) Err() error { return v.err }
