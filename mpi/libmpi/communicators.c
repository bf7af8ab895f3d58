//go:build libmpi && !libmpi_backend

// Groups, communicators, their attributes and their topologies.
#include "front.h"

FUNCTION(Group_size, NO_COMM, (MPI_Group group, int *size), GO(Group_rank)(group, NONE, INTS(size)))
FUNCTION(Group_rank, NO_COMM, (MPI_Group group, int *rank), GO(Group_rank)(group, INTS(rank), NONE))
FUNCTION(Group_translate_ranks, NO_COMM, (MPI_Group from, int n, const int ranks[], MPI_Group to, int translated[]),
	GO(Group_translate_ranks)(from, n, INTS(ranks), to, INTS(translated)))
FUNCTION(Group_compare, NO_COMM, (MPI_Group a, MPI_Group b, int *result), GO(Group_compare)(a, b, INTS(result)))
FUNCTION(Group_union, NO_COMM, (MPI_Group a, MPI_Group b, MPI_Group *made), GO(Group_union)(NEMPI_UNION, a, b, INTS(made)))
FUNCTION(Group_intersection, NO_COMM, (MPI_Group a, MPI_Group b, MPI_Group *made), GO(Group_union)(NEMPI_INTERSECTION, a, b, INTS(made)))
FUNCTION(Group_difference, NO_COMM, (MPI_Group a, MPI_Group b, MPI_Group *made), GO(Group_union)(NEMPI_DIFFERENCE, a, b, INTS(made)))
FUNCTION(Group_incl, NO_COMM, (MPI_Group group, int n, const int ranks[], MPI_Group *made), GO(Group_incl)(1, group, n, INTS(ranks), INTS(made)))
FUNCTION(Group_excl, NO_COMM, (MPI_Group group, int n, const int ranks[], MPI_Group *made), GO(Group_incl)(0, group, n, INTS(ranks), INTS(made)))
FUNCTION(Group_range_incl, NO_COMM, (MPI_Group group, int n, int ranges[][3], MPI_Group *made),
	GO(Group_range_incl)(1, group, n, INTS((int *)ranges), INTS(made)))
FUNCTION(Group_range_excl, NO_COMM, (MPI_Group group, int n, int ranges[][3], MPI_Group *made),
	GO(Group_range_incl)(0, group, n, INTS((int *)ranges), INTS(made)))
FUNCTION(Group_free, NO_COMM, (MPI_Group *group), GO(Group_free)(INTS(group)))

// known returns the front's entry for a communicator, or NULL.
static const struct nempi_known_comm *known(MPI_Comm comm) {
	const struct nempi_known_comm *entry = &nempi_front_known->comms[(unsigned)comm % NEMPI_KNOWN_COMMS];
	return comm && __atomic_load_n(&entry->handle, __ATOMIC_ACQUIRE) == comm ? entry : NULL;
}

FUNCTION(Comm_rank, comm, (MPI_Comm comm, int *rank), known(comm) ? ANSWER(rank, known(comm)->rank) : GO(Comm_rank)(comm, INTS(rank), NONE))
FUNCTION(Comm_size, comm, (MPI_Comm comm, int *size), known(comm) ? ANSWER(size, known(comm)->size) : GO(Comm_rank)(comm, NONE, INTS(size)))
FUNCTION(Comm_group, comm, (MPI_Comm comm, MPI_Group *group), GO(Comm_group)(comm, INTS(group)))
FUNCTION(Comm_compare, a, (MPI_Comm a, MPI_Comm b, int *result), GO(Comm_compare)(a, b, INTS(result)))
FUNCTION(Comm_dup, comm, (MPI_Comm comm, MPI_Comm *made), GO(Comm_dup)(comm, MPI_INFO_NULL, INTS(made), NONE))
FUNCTION(Comm_dup_with_info, comm, (MPI_Comm comm, MPI_Info info, MPI_Comm *made), GO(Comm_dup)(comm, info, INTS(made), NONE))
FUNCTION(Comm_idup, comm, (MPI_Comm comm, MPI_Comm *made, MPI_Request *request), GO(Comm_dup)(comm, MPI_INFO_NULL, INTS(made), INTS(request)))
FUNCTION(Comm_idup_with_info, comm, (MPI_Comm comm, MPI_Info info, MPI_Comm *made, MPI_Request *request),
	GO(Comm_dup)(comm, info, INTS(made), INTS(request)))
FUNCTION(Comm_split, comm, (MPI_Comm comm, int colour, int key, MPI_Comm *made), GO(Comm_split)(comm, colour, key, INTS(made)))
FUNCTION(Comm_split_type, comm, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made), GO(Comm_split_type)(comm, type, key, info, INTS(made)))
FUNCTION(Comm_create, comm, (MPI_Comm comm, MPI_Group group, MPI_Comm *made), GO(Comm_create)(comm, group, INTS(made)))
FUNCTION(Comm_create_group, comm, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made), GO(Comm_create_group)(comm, group, tag, INTS(made)))
FUNCTION(Comm_create_from_group, NO_COMM, (MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm *made),
	GO(Comm_create_from_group)(group, MPI_GROUP_EMPTY, TEXT(tag), info, handler, INTS(made)))
FUNCTION(Comm_free, comm ? *comm : NO_COMM, (MPI_Comm *comm), GO(Comm_free)(INTS(comm)))
FUNCTION(Comm_disconnect, comm ? *comm : NO_COMM, (MPI_Comm *comm), GO(Comm_free)(INTS(comm)))
FUNCTION(Comm_get_parent, NO_COMM, (MPI_Comm *parent), ANSWER(parent, MPI_COMM_NULL))
FUNCTION(Comm_get_name, comm, (MPI_Comm comm, char *name, int *length), GO(Comm_get_name)(comm, name, INTS(length)))
FUNCTION(Comm_set_name, comm, (MPI_Comm comm, const char *name), GO(Comm_set_name)(comm, TEXT(name)))
FUNCTION(Comm_get_info, comm, (MPI_Comm comm, MPI_Info *info), GO(Comm_set_info)(comm, MPI_INFO_NULL, INTS(info)))
FUNCTION(Comm_set_info, comm, (MPI_Comm comm, MPI_Info info), GO(Comm_set_info)(comm, info, NONE))

FUNCTION(Comm_test_inter, comm, (MPI_Comm comm, int *flag), GO(Comm_test_inter)(comm, INTS(flag)))
FUNCTION(Comm_remote_size, comm, (MPI_Comm comm, int *size), GO(Comm_remote_group)(comm, NONE, INTS(size)))
FUNCTION(Comm_remote_group, comm, (MPI_Comm comm, MPI_Group *group), GO(Comm_remote_group)(comm, INTS(group), NONE))
FUNCTION(Intercomm_create, comm, (MPI_Comm comm, int leader, MPI_Comm peers, int remote_leader, int tag, MPI_Comm *made),
	GO(Intercomm_create)(comm, leader, peers, remote_leader, tag, INTS(made)))
FUNCTION(Intercomm_create_from_groups, NO_COMM,
	(MPI_Group local, int leader, MPI_Group remote, int remote_leader, const char *tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm *made),
	((void)leader, (void)remote_leader, GO(Comm_create_from_group)(local, remote, TEXT(tag), info, handler, INTS(made))))
FUNCTION(Intercomm_merge, comm, (MPI_Comm comm, int high, MPI_Comm *made), GO(Intercomm_merge)(comm, high, INTS(made)))

#define ATTRIBUTES(on, comm, create, free_key, set, get, delete, Copy, Delete) \
	FUNCTION(create, NO_COMM, (Copy *copy, Delete *drop, int *key, void *state), \
		GO(Create_keyval)(on, ADDRESS(copy), ADDRESS(drop), ADDRESS(state), INTS(key))) \
	FUNCTION(free_key, NO_COMM, (int *key), GO(Free_keyval)(on, INTS(key))) \
	FUNCTION(set, comm, (int handle, int key, void *value), GO(Set_attr)(on, handle, key, ADDRESS(value), NEMPI_C_POINTER)) \
	FUNCTION(get, comm, (int handle, int key, void *value, int *flag), GO(Get_attr)(on, handle, key, INTS((void **)value), INTS(flag), NEMPI_C_POINTER)) \
	FUNCTION(delete, comm, (int handle, int key), GO(Delete_attr)(on, handle, key))
ATTRIBUTES(NEMPI_ON_COMM, handle, Comm_create_keyval, Comm_free_keyval, Comm_set_attr, Comm_get_attr, Comm_delete_attr,
	MPI_Comm_copy_attr_function, MPI_Comm_delete_attr_function)
ATTRIBUTES(NEMPI_ON_COMM, handle, Keyval_create, Keyval_free, Attr_put, Attr_get, Attr_delete, MPI_Copy_function, MPI_Delete_function)
ATTRIBUTES(NEMPI_ON_TYPE, NO_COMM, Type_create_keyval, Type_free_keyval, Type_set_attr, Type_get_attr, Type_delete_attr,
	MPI_Type_copy_attr_function, MPI_Type_delete_attr_function)

// MPI_COMM_DUP_FN and its like are this function.
int MPIR_Dup_fn(MPI_Comm comm, int key, void *state, void *value, void *copy, int *flag) {
	(void)comm, (void)key, (void)state;
	*(void **)copy = value;
	*flag = 1;
	return MPI_SUCCESS;
}

FUNCTION(Dims_create, NO_COMM, (int size, int n, int dims[]), GO(Dims_create)(size, n, INTS(dims)))
FUNCTION(Cart_create, comm, (MPI_Comm comm, int n, const int dims[], const int periodic[], int reorder, MPI_Comm *made),
	((void)reorder, GO(Cart_create)(comm, n, INTS(dims), INTS(periodic), INTS(made))))
FUNCTION(Cart_map, comm, (MPI_Comm comm, int n, const int dims[], const int periodic[], int *rank),
	((void)periodic, GO(Cart_map)(comm, n, INTS(dims), INTS(rank))))
FUNCTION(Cart_sub, comm, (MPI_Comm comm, const int keep[], MPI_Comm *made), GO(Cart_sub)(comm, INTS(keep), INTS(made)))
FUNCTION(Topo_test, comm, (MPI_Comm comm, int *topology), GO(Topo_test)(comm, INTS(topology)))
FUNCTION(Cartdim_get, comm, (MPI_Comm comm, int *n), GO(Cartdim_get)(comm, INTS(n)))
FUNCTION(Cart_get, comm, (MPI_Comm comm, int room, int dims[], int periodic[], int coords[]),
	GO(Cart_get)(comm, room, INTS(dims), INTS(periodic), INTS(coords)))
FUNCTION(Cart_coords, comm, (MPI_Comm comm, int rank, int room, int coords[]), GO(Cart_coords)(comm, rank, room, INTS(coords)))
FUNCTION(Cart_rank, comm, (MPI_Comm comm, const int coords[], int *rank), GO(Cart_rank)(comm, INTS(coords), INTS(rank)))
FUNCTION(Cart_shift, comm, (MPI_Comm comm, int dim, int by, int *from, int *to), GO(Cart_shift)(comm, dim, by, INTS(from), INTS(to)))
