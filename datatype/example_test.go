package datatype_test

import (
	"fmt"

	"github.com/nempi/nempi/datatype"
)

// The first column of a matrix of 3 rows and 4 columns.
func ExampleVector() {
	column := datatype.Must(datatype.Vector(3, 1, 4, datatype.Byte))
	packed := make([]byte, column.Size())
	n, err := datatype.Pack(packed, []byte("abcd"+"efgh"+"ijkl"), 1, column)
	fmt.Println(string(packed[:n]), err)
	// Output: aei <nil>
}

// A box of 2 by 2, at row 1 and column 1 of a matrix of 3 by 4.
func ExampleSubarray() {
	box := datatype.Must(datatype.Subarray([]int{3, 4}, []int{2, 2}, []int{1, 1}, datatype.RowMajor, datatype.Byte))
	matrix := []byte("............")
	_, err := datatype.Unpack(matrix, []byte("abcd"), 1, box)
	fmt.Printf("%s\n%s\n%s\n%v\n", matrix[:4], matrix[4:8], matrix[8:], err)
	// Output:
	// ....
	// .ab.
	// .cd.
	// <nil>
}
