package datatype_test

import (
	"fmt"
	"unsafe"

	"github.com/nempi/nempi/datatype"
)

// Two fields of every struct in a slice.
func ExampleStruct() {
	type particle struct {
		Mass float64
		Pos  [3]float64
		ID   int32
	}
	var p particle
	fields := datatype.Must(datatype.Struct(
		[]int{1, 1},
		[]int{int(unsafe.Offsetof(p.Mass)), int(unsafe.Offsetof(p.ID))},
		[]*datatype.Type{datatype.Float64, datatype.Int32}))
	fields = datatype.Must(datatype.Resized(0, int(unsafe.Sizeof(p)), fields))

	src := []particle{{1.5, [3]float64{1, 2, 3}, 7}, {2.5, [3]float64{4, 5, 6}, 8}}
	packed, dst := make([]byte, len(src)*fields.Size()), make([]particle, len(src))
	fmt.Println(datatype.Pack(packed, src, len(src), fields))
	fmt.Println(datatype.Unpack(dst, packed, len(dst), fields))
	fmt.Println(dst)
	// Output:
	// 24 <nil>
	// 24 <nil>
	// [{1.5 [0 0 0] 7} {2.5 [0 0 0] 8}]
}
