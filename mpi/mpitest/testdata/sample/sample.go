// Package sample is covered only by what the ranks of its test run.
package sample

func role(rank int) string {
	if rank == 0 {
		return "leader"
	}
	return "worker"
}
