"""A worker for the Go master in main.go, which says how to start both."""

from array import array

from mpi4py import MPI

TAG_TASK, TAG_STOP, TAG_RESULT = range(3)


def steps(n):
    count = 0
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        count += 1
    return count


world, status, task = MPI.COMM_WORLD, MPI.Status(), array("q", [0, 0])
while True:
    # Recv and Send move an array's bytes. The lower-case recv and send use pickle, which Go does not read.
    world.Recv(task, source=0, status=status)
    if status.tag == TAG_STOP:
        break
    start = max(range(*task), key=steps)
    world.Send(array("q", [start, steps(start)]), dest=0, tag=TAG_RESULT)
