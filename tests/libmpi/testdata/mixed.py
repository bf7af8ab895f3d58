"""The Python rank of a job of three languages. mixed.c and mixed/main.go make the same calls, in the same order."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
left, right = (rank - 1) % size, (rank + 1) % size


def blank(count):
    return array("i", [-7]) * count


def series(seed, count):
    return array("i", range(seed * 1000000, seed * 1000000 + count))


def parts(counts, seed, stride):
    return sum((series(seed + r * stride, count) for r, count in enumerate(counts)), blank(0))


def sums(end, first, count):
    start = end * (end - 1) // 2 * 1000000 + end * first
    return array("i", range(start, start + end * count, end))


def call(name, *args):
    if nonblocking:
        getattr(world, "I" + name.lower())(*args).Wait()
    else:
        getattr(world, name)(*args)


def gives(want, name, src, *args, counts=None):
    """Makes a collective, whose result must be want, unless that is None."""
    dst = None if want is None else array(want.typecode, [-7]) * len(want)
    call(name, src, [dst, counts] if counts and want is not None else dst, *args)
    assert want is None or dst == want, f"{name} of {n} items on rank {rank}"


def messages():
    got, x = blank(n), array("d", [rank + 0.5])
    send = world.Issend(series(rank, n), left, rank)
    world.Recv(got, MPI.ANY_SOURCE, right)
    send.Wait()
    world.Sendrecv_replace(x, right, 9, left, 9)
    assert got == series(right, n) and x[0] == left + 0.5


def collectives(varying):
    counts = [(r + 1) % 3 * n if varying else n for r in range(size)]
    pairs = [(r + rank) % 3 * n if varying else n for r in range(size)]
    mine, everyones, out = series(rank, counts[rank]), parts(counts, 0, 1), parts(pairs, rank * size, 1)
    v, listed = ("v", counts) if varying else ("", None)
    for root in range(size):
        gives(everyones if rank == root else None, "Gather" + v, mine, root, counts=listed)
        gives(mine, "Scatter" + v, [everyones, counts] if varying else everyones, root)
    gives(everyones, "Allgather" + v, mine, counts=listed)
    gives(parts(pairs, rank, size), "Alltoall" + v, [out, pairs] if varying else out, counts=pairs if varying else None)
    want, operand = sums(size, sum(counts[:rank]), counts[rank]), series(rank, sum(counts))
    if varying:
        gives(want, "Reduce_scatter", operand, counts, MPI.SUM)
    else:
        gives(want, "Reduce_scatter_block", operand, MPI.SUM)


def keep_first(first, second, datatype):
    second[:] = first


def reductions():
    mine = series(rank, n)
    for root in range(size):
        got = series(rank, n)
        call("Bcast", got, root)
        assert got == series(root, n)
        gives(sums(size, 0, n) if rank == root else None, "Reduce", mine, MPI.SUM, root)
    gives(series(size - 1, n), "Allreduce", mine, MPI.MAX)
    first = MPI.Op.Create(keep_first, commute=False)
    gives(series(0, n), "Allreduce", mine, first)
    first.Free()
    gives(array("d", [size * size / 2]), "Allreduce", array("d", [rank + 0.5]), MPI.SUM)
    gives(sums(rank + 1, 0, n), "Scan", mine, MPI.SUM)
    got = blank(n)
    call("Exscan", mine, got, MPI.SUM)
    assert rank == 0 or got == sums(rank, 0, n)


for n in 3, 20001:
    for nonblocking in False, True:
        messages()
        collectives(False)
        collectives(True)
        reductions()
        call("Barrier")

copy = world.Dup()
backwards = copy.Split(0, -rank)
last = array("i", [rank])
backwards.Bcast(last, 0)
assert last[0] == size - 1
backwards.Free()
copy.Free()
world.Barrier()

try:
    MPI.Win.Create_dynamic()
except NotImplementedError:
    if rank == 0:
        print("passed")
else:
    raise AssertionError("a function that is left out must raise NotImplementedError")
