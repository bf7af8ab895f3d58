! A Fortran rank, through MPICH's own Fortran library.
module callbacks
  use mpi
  implicit none
  integer(MPI_ADDRESS_KIND) :: deleted = 0
contains
  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  ! An item is a number and a power of ten above it. Joining their digits does not commute.
  subroutine join(first, second, n, datatype)
    integer :: n, datatype, first(2, n), second(2, n)
    call check(datatype == MPI_2INTEGER, 'the type given to an operation')
    second(1, :) = first(1, :) * second(2, :) + second(1, :)
    second(2, :) = first(2, :) * second(2, :)
  end subroutine

  subroutine add_extra(comm, key, extra, old, new, keep, ierr)
    integer :: comm, key, ierr
    integer(MPI_ADDRESS_KIND) :: extra, old, new
    logical :: keep
    new = old + extra
    keep = .true.
    ierr = MPI_SUCCESS
  end subroutine

  subroutine note_deletion(comm, key, val, extra, ierr)
    integer :: comm, key, ierr
    integer(MPI_ADDRESS_KIND) :: val, extra
    deleted = val
    ierr = MPI_SUCCESS
  end subroutine
end module

program fortran
  use callbacks
  implicit none
  integer(MPI_ADDRESS_KIND), parameter :: wide = 2_MPI_ADDRESS_KIND**40, extra = 5
  integer(MPI_ADDRESS_KIND) :: val, address(1)
  integer :: ierr, rank, ranks, left, right, n, i, op, key, copy, absolute
  integer :: status(MPI_STATUS_SIZE), requests(2), digits(2)
  integer, volatile :: got
  double precision :: total
  logical :: flag
  character(MPI_MAX_OBJECT_NAME) :: name

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)

  call MPI_Irecv(got, 1, MPI_INTEGER, left, 1, MPI_COMM_WORLD, requests(1), ierr)
  call MPI_Isend(rank, 1, MPI_INTEGER, right, 1, MPI_COMM_WORLD, requests(2), ierr)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierr)
  call check(got == left .and. all(requests == MPI_REQUEST_NULL), 'a message')

  call MPI_Get_address(got, address(1), ierr)
  call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, ierr)
  call MPI_Type_commit(absolute, ierr)
  call MPI_Sendrecv(rank, 1, MPI_INTEGER, left, 2, MPI_BOTTOM, 1, absolute, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, status, ierr)
  call MPI_Get_count(status, MPI_INTEGER, n, ierr)
  call check(got == right .and. status(MPI_SOURCE) == right .and. n == 1, 'MPI_BOTTOM')

  total = rank + 0.5d0
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, ierr)
  call check(total == ranks**2 / 2d0, 'MPI_IN_PLACE')
  call MPI_Allreduce(rank == 0, flag, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, ierr)
  call check(flag, 'MPI_LOR')
  call MPI_Op_create(join, .false., op, ierr)
  call MPI_Allreduce([rank + 1, 10], digits, 1, MPI_2INTEGER, op, MPI_COMM_WORLD, ierr)
  call check(digits(1) == sum([(i * 10**(ranks - i), i = 1, ranks)]), 'an operation that does not commute')
  call MPI_Op_free(op, ierr)

  ! Fortran gets a predefined attribute's value, where C gets its address.
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_HOST, val, flag, ierr)
  call check(flag .and. val == MPI_PROC_NULL, 'MPI_HOST')
  call MPI_Attr_get(MPI_COMM_WORLD, MPI_TAG_UB, n, flag, ierr)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, val, flag, ierr)
  call check(flag .and. n >= 32767 .and. val == n, 'MPI_TAG_UB')
  call MPI_Comm_create_keyval(add_extra, note_deletion, key, extra, ierr)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, wide, ierr)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, ierr)
  call MPI_Comm_get_attr(copy, key, val, flag, ierr)
  call check(flag .and. val == wide + extra, 'a copied attribute')
  call MPI_Comm_set_name(copy, 'rows   ', ierr)
  call MPI_Comm_get_name(copy, name, n, ierr)
  call check(name == 'rows' .and. n == 4, 'a name')
  call MPI_Comm_free(copy, ierr)
  call check(deleted == wide + extra, 'a deleted attribute')

  call MPI_Finalize(ierr)
  if (rank == 0) print '(a)', 'passed'
end program
