//go:build libmpi && !libmpi_backend

// Collective communication, among all ranks and among a grid's neighbours.
#include "front.h"

// COLLECTIVE defines the blocking and the nonblocking form. Go tells them apart by the request.
#define OPEN(...) __VA_ARGS__
#define COLLECTIVE(name, nonblocking, go, parameters, arguments) \
	FUNCTION(name, comm, (OPEN parameters, MPI_Comm comm), GO(go)(OPEN arguments, comm, NONE)) \
	FUNCTION(nonblocking, comm, (OPEN parameters, MPI_Comm comm, MPI_Request *request), GO(go)(OPEN arguments, comm, INTS(request)))

// A side of a call is send or recv. These are its parameters, in the plain, v and w forms,
#define PLAIN(side, Count) void *side, Count side##count, MPI_Datatype side##type
#define V(side, Count, Displacement) void *side, const Count side##counts[], const Displacement side##at[], MPI_Datatype side##type
#define W(side, Count, Displacement) void *side, const Count side##counts[], const Displacement side##at[], const MPI_Datatype side##types[]

// and these are what Go takes for them.
#define AS_PLAIN(side) BUFFER(side, side##count, side##type)
#define AS_BLOCKS(side) ((nempi_parts){AS_PLAIN(side), NONE, NONE, NONE})
#define AS_V(side) ((nempi_parts){BUFFER(side, 0, side##type), INTS(side##counts), INTS(side##at), NONE})
#define AS_W(side) ((nempi_parts){BUFFER(side, 0, MPI_DATATYPE_NULL), INTS(side##counts), INTS(side##at), INTS(side##types)})

#define REDUCTION(Count) const void *send, void *recv, Count count, MPI_Datatype type, MPI_Op op
#define OPERANDS ADDRESS(send), BUFFER(recv, count, type), op

#define COUNTED(_c, Count, Displacement) \
	COLLECTIVE(Bcast##_c, Ibcast##_c, Bcast, (PLAIN(buf, Count), int root), (AS_PLAIN(buf), root)) \
	COLLECTIVE(Gather##_c, Igather##_c, Gather, (const PLAIN(send, Count), PLAIN(recv, Count), int root), (AS_PLAIN(send), AS_PLAIN(recv), root)) \
	COLLECTIVE(Gatherv##_c, Igatherv##_c, Gatherv, (const PLAIN(send, Count), V(recv, Count, Displacement), int root), \
		(AS_PLAIN(send), AS_V(recv), root)) \
	COLLECTIVE(Scatter##_c, Iscatter##_c, Scatter, (const PLAIN(send, Count), PLAIN(recv, Count), int root), (AS_PLAIN(send), AS_PLAIN(recv), root)) \
	COLLECTIVE(Scatterv##_c, Iscatterv##_c, Scatterv, (const V(send, Count, Displacement), PLAIN(recv, Count), int root), \
		(AS_V(send), AS_PLAIN(recv), root)) \
	COLLECTIVE(Allgather##_c, Iallgather##_c, Allgather, (const PLAIN(send, Count), PLAIN(recv, Count)), (AS_PLAIN(send), AS_PLAIN(recv))) \
	COLLECTIVE(Allgatherv##_c, Iallgatherv##_c, Allgatherv, (const PLAIN(send, Count), V(recv, Count, Displacement)), (AS_PLAIN(send), AS_V(recv))) \
	COLLECTIVE(Alltoall##_c, Ialltoall##_c, Alltoall, (const PLAIN(send, Count), PLAIN(recv, Count)), (AS_PLAIN(send), AS_PLAIN(recv))) \
	COLLECTIVE(Alltoallv##_c, Ialltoallv##_c, Alltoallv, (const V(send, Count, Displacement), V(recv, Count, Displacement)), (AS_V(send), AS_V(recv))) \
	COLLECTIVE(Alltoallw##_c, Ialltoallw##_c, Alltoallv, (const W(send, Count, Displacement), W(recv, Count, Displacement)), (AS_W(send), AS_W(recv))) \
	COLLECTIVE(Reduce##_c, Ireduce##_c, Reduce, (REDUCTION(Count), int root), (OPERANDS, root)) \
	COLLECTIVE(Allreduce##_c, Iallreduce##_c, Allreduce, (REDUCTION(Count)), (OPERANDS)) \
	COLLECTIVE(Scan##_c, Iscan##_c, Scan, (REDUCTION(Count)), (OPERANDS)) \
	COLLECTIVE(Exscan##_c, Iexscan##_c, Exscan, (REDUCTION(Count)), (OPERANDS)) \
	COLLECTIVE(Reduce_scatter_block##_c, Ireduce_scatter_block##_c, Reduce_scatter_block, (REDUCTION(Count)), (OPERANDS)) \
	COLLECTIVE(Reduce_scatter##_c, Ireduce_scatter##_c, Reduce_scatter, (const void *send, void *recv, const Count counts[], MPI_Datatype type, MPI_Op op), \
		(ADDRESS(send), BUFFER(recv, 0, type), op, INTS(counts))) \
	FUNCTION(Reduce_local##_c, NO_COMM, (REDUCTION(Count)), GO(Reduce_local)(OPERANDS)) \
	FUNCTION(Op_create##_c, NO_COMM, (MPI_User_function##_c *function, int commutes, MPI_Op *op), \
		GO(Op_create)(ADDRESS(function), sizeof(Count) > sizeof(int), commutes, INTS(op))) \
	COLLECTIVE(Neighbor_allgather##_c, Ineighbor_allgather##_c, Neighbor_allgather, (const PLAIN(send, Count), PLAIN(recv, Count)), \
		(AS_PLAIN(send), AS_BLOCKS(recv))) \
	COLLECTIVE(Neighbor_allgatherv##_c, Ineighbor_allgatherv##_c, Neighbor_allgather, (const PLAIN(send, Count), V(recv, Count, Displacement)), \
		(AS_PLAIN(send), AS_V(recv))) \
	COLLECTIVE(Neighbor_alltoall##_c, Ineighbor_alltoall##_c, Neighbor_alltoall, (const PLAIN(send, Count), PLAIN(recv, Count)), \
		(AS_BLOCKS(send), AS_BLOCKS(recv))) \
	COLLECTIVE(Neighbor_alltoallv##_c, Ineighbor_alltoallv##_c, Neighbor_alltoall, (const V(send, Count, Displacement), V(recv, Count, Displacement)), \
		(AS_V(send), AS_V(recv))) \
	COLLECTIVE(Neighbor_alltoallw##_c, Ineighbor_alltoallw##_c, Neighbor_alltoall, (const W(send, Count, MPI_Aint), W(recv, Count, MPI_Aint)), \
		(AS_W(send), AS_W(recv)))
BOTH(COUNTED)

FUNCTION(Barrier, comm, (MPI_Comm comm), GO(Barrier)(comm, NONE))
FUNCTION(Ibarrier, comm, (MPI_Comm comm, MPI_Request *request), GO(Barrier)(comm, INTS(request)))
FUNCTION(Op_free, NO_COMM, (MPI_Op *op), GO(Op_free)(INTS(op)))
FUNCTION(Op_commutative, NO_COMM, (MPI_Op op, int *commutes), GO(Op_commutative)(op, INTS(commutes)))
