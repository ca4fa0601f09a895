! Every kind of one-sided call from Fortran, and windows and requests that cross to C and back.
! It is built once for each binding: with MPIF_H, USE_MPI or USE_MPI_F08 defined.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#define NUMBER(handle) handle%MPI_VAL
#else
#define HANDLE(kind) integer
#define NUMBER(handle) handle
#endif

module checks
  use, intrinsic :: iso_c_binding
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#ifdef MPIF_H
  include 'mpif.h'
#endif

  integer :: me, ranks, next, previous, e
  integer(MPI_ADDRESS_KIND), parameter :: first = 0, second = 1, third = 2, bytes = 16
  integer, volatile, target :: part(4)
  integer :: deletions = 0
  HANDLE(MPI_Win) :: doomed

  ! In fortran_partner.c.
  interface
    integer(c_int) function count_nodes() bind(c)
      import
    end function
    integer(c_int) function allocate_in_c() bind(c)
      import
    end function
    integer(c_int) function start_get_in_c(window, rank, value) bind(c)
      import
      integer(c_int), value :: window, rank
      integer(c_int) :: value
    end function
    subroutine wait_in_c(request) bind(c)
      import
      integer(c_int) :: request
    end subroutine
    integer(c_int) function sum_in_c(mine) bind(c)
      import
      integer(c_int), value :: mine
    end function
  end interface

contains

  subroutine expect(holds, what)
    logical :: holds
    character(*) :: what
    if (holds) return
    print '(a, i0, 2a)', 'rank ', me, ' is wrong about ', what
    call MPI_Abort(MPI_COMM_WORLD, 1, e)
  end subroutine

  ! Only Oriel knows a key such as this. Its window's handle stands for an empty one of the host's on
  ! a single process, so no call on it that passed the layer by could reach another rank.
  subroutine create(window, no_locks)
    HANDLE(MPI_Win) :: window
    character(*) :: no_locks
    HANDLE(MPI_Info) :: info
    character(3) :: reported
    logical :: is_there
    part = 0
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, 'oriel_no_locks', no_locks, e)
    call MPI_Win_create(part, bytes, 4, info, MPI_COMM_WORLD, window, e)
    call MPI_Info_free(info, e)
    call MPI_Win_get_info(window, info, e)
    call MPI_Info_get(info, 'oriel_no_locks', 3, reported, is_there, e)
    call expect(is_there .and. reported == no_locks, 'whose window it is')
    call MPI_Info_free(info, e)
  end subroutine

  subroutine windows_are_oriels()
    HANDLE(MPI_Win) :: window
    integer :: code
    call create(window, 'on')
    call MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN, e)
    call MPI_Win_lock_all(0, window, code)
    call expect(code == MPI_ERR_RMA_SYNC, 'a lock that Oriel has been told to refuse')
    call MPI_Win_free(window, e)
  end subroutine

  subroutine active_epochs_move_data()
    HANDLE(MPI_Win) :: window
    HANDLE(MPI_Group) :: group
    integer, volatile :: value, got
    call create(window, 'off')
    value = 10 + me
    call MPI_Win_fence(0, window, e)
    call MPI_Put(value, 1, MPI_INTEGER, next, first, 1, MPI_INTEGER, window, e)
    call MPI_Accumulate(value, 1, MPI_INTEGER, next, second, 1, MPI_INTEGER, MPI_SUM, window, e)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, window, e)
    call expect(all(part(1:2) == 10 + previous), 'a put and an accumulate between fences')
    call MPI_Win_get_group(window, group, e)
    call MPI_Win_post(group, 0, window, e)
    call MPI_Win_start(group, 0, window, e)
    call MPI_Get(got, 1, MPI_INTEGER, next, first, 1, MPI_INTEGER, window, e)
    call MPI_Win_complete(window, e)
    call MPI_Win_wait(window, e)
    call expect(got == value, 'a get after a start')
    call MPI_Group_free(group, e)
    call MPI_Win_free(window, e)
  end subroutine

  subroutine pairs_find_the_least_value()
    HANDLE(MPI_Win) :: window
    double precision, volatile :: least(2), offer(2)
    least = [100, -1]
    offer = [10 - me, me]
    call MPI_Win_create(least, bytes, 8, MPI_INFO_NULL, MPI_COMM_WORLD, window, e)
    call MPI_Win_fence(0, window, e)
    call MPI_Accumulate(offer, 1, MPI_2DOUBLE_PRECISION, 0, first, 1, MPI_2DOUBLE_PRECISION, &
                        MPI_MINLOC, window, e)
    call MPI_Win_fence(0, window, e)
    call expect(me /= 0 .or. all(least == [11 - ranks, ranks - 1]), 'a minimum and its rank')
    call MPI_Win_free(window, e)
  end subroutine

  subroutine a_target_that_computes_answers()
    HANDLE(MPI_Win) :: window
    integer, volatile :: zero, one, before(3)
    zero = 0
    one = 1
    call create(window, 'off')
    if (me == 0) then
      call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window, e)
      call MPI_Compare_and_swap(one, zero, before(1), MPI_INTEGER, 1, second, window, e)
      call MPI_Fetch_and_op(one, before(2), MPI_INTEGER, 1, second, MPI_SUM, window, e)
      call MPI_Get_accumulate(one, 1, MPI_INTEGER, before(3), 1, MPI_INTEGER, 1, second, 1, &
                              MPI_INTEGER, MPI_SUM, window, e)
      call MPI_Win_flush(1, window, e)
      call expect(all(before == [0, 1, 2]), 'atomics')
      call MPI_Put(one, 1, MPI_INTEGER, 1, first, 1, MPI_INTEGER, window, e)
      call MPI_Win_unlock(1, window, e)
    end if
    do while (me == 1 .and. part(1) == 0)
    end do
    call MPI_Win_free(window, e)
  end subroutine

  subroutine addresses_reach_a_dynamic_window()
    HANDLE(MPI_Win) :: window
    HANDLE(MPI_Datatype) :: absolute
    integer(MPI_ADDRESS_KIND) :: own(1), all_ranks(ranks)
    part = [20 + me, 0, 0, 0]
    call MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, window, e)
    call MPI_Win_attach(window, part, bytes, e)
    call MPI_Get_address(part, own(1), e)
    call MPI_Allgather(own, 1, MPI_AINT, all_ranks, 1, MPI_AINT, MPI_COMM_WORLD, e)
    call MPI_Type_create_hindexed(1, [1], own, MPI_INTEGER, absolute, e)
    call MPI_Type_commit(absolute, e)
    call MPI_Win_fence(0, window, e)
    call MPI_Put(MPI_BOTTOM, 1, absolute, next, all_ranks(next + 1) + 4, 1, MPI_INTEGER, window, e)
    call MPI_Win_fence(0, window, e)
    call expect(part(2) == 20 + previous, 'a put from MPI_BOTTOM')
    call MPI_Win_detach(window, part, e)
    call MPI_Type_free(absolute, e)
    call MPI_Win_free(window, e)
  end subroutine

  subroutine a_shared_window_takes_loads()
    HANDLE(MPI_Win) :: window
    integer(MPI_ADDRESS_KIND) :: size
    integer :: unit
    integer, pointer :: own, neighbours
#ifdef USE_MPI_F08
    type(c_ptr) :: base
#else
    integer(MPI_ADDRESS_KIND) :: base
#endif
    call MPI_Win_allocate_shared(bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, window, e)
    call c_f_pointer(transfer(base, c_null_ptr), own)
    own = 30 + me
    call MPI_Win_fence(0, window, e)
    call MPI_Win_shared_query(window, next, size, unit, base, e)
    call c_f_pointer(transfer(base, c_null_ptr), neighbours)
    call expect(size == bytes .and. unit == 4 .and. neighbours == 30 + next, 'shared memory')
    call MPI_Win_free(window, e)
  end subroutine

  function attribute(window, key)
    HANDLE(MPI_Win) :: window
    integer :: key
    integer(MPI_ADDRESS_KIND) :: attribute
    logical :: is_there
    call MPI_Win_get_attr(window, key, attribute, is_there, e)
    call expect(is_there, 'whether an attribute is there')
  end function

  ! Open MPI 4.1 gives a Fortran callback the wrong handle.
  subroutine count_deletion(window, key, value, state, error)
    HANDLE(MPI_Win) :: window
    integer :: key, error
    integer(MPI_ADDRESS_KIND) :: value, state
    call expect(attribute(doomed, MPI_WIN_SIZE) == bytes, 'a window that is being freed')
    deletions = deletions + 1
    error = MPI_SUCCESS
  end subroutine

  subroutine attributes_are_values()
    HANDLE(MPI_Win) :: window
    integer(MPI_ADDRESS_KIND) :: address
    integer :: key
    call create(window, 'off')
    call MPI_Get_address(part, address, e)
    call expect(attribute(window, MPI_WIN_BASE) == address, 'the base')
    call expect(attribute(window, MPI_WIN_SIZE) == bytes, 'the size')
    call expect(attribute(window, MPI_WIN_DISP_UNIT) == 4, 'the displacement unit')
    call expect(attribute(window, MPI_WIN_CREATE_FLAVOR) == MPI_WIN_FLAVOR_CREATE, 'the flavour')
    call expect(attribute(window, MPI_WIN_MODEL) == MPI_WIN_UNIFIED, 'the model')
    call MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, key, first, e)
    call MPI_Win_set_attr(window, key, third, e)
    call expect(attribute(window, key) == third, 'its own attribute')
    doomed = window
    call MPI_Win_free(window, e)
    call expect(deletions == 1, 'how often an attribute is deleted')
    call MPI_Win_free_keyval(key, e)
  end subroutine

  subroutine requests_cross_languages()
    HANDLE(MPI_Win) :: window
    HANDLE(MPI_Request) :: request
    integer, volatile :: got
    call create(window, 'off')
    part(1) = 40 + me
    call MPI_Barrier(MPI_COMM_WORLD, e)
    call MPI_Win_lock_all(0, window, e)
    got = 0
    NUMBER(request) = start_get_in_c(NUMBER(window), next, got)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    call expect(got == 40 + next, 'a request of C''s on a window of Fortran''s')
    got = 0
    call MPI_Rget(got, 1, MPI_INTEGER, next, first, 1, MPI_INTEGER, window, request, e)
    call wait_in_c(NUMBER(request))
    call expect(got == 40 + next .and. request == MPI_REQUEST_NULL, 'a request that C waited for')
    call MPI_Win_unlock_all(window, e)
    call MPI_Win_free(window, e)
  end subroutine

  subroutine windows_of_both_languages_share_one_node()
    HANDLE(MPI_Win) :: windows(3)
    integer, volatile :: got
    integer :: index
    NUMBER(windows(1)) = allocate_in_c()
    NUMBER(windows(2)) = allocate_in_c()
    call create(windows(3), 'off')
    call expect(count_nodes() == 1, 'the number of nodes')
    call MPI_Win_fence(0, windows(1), e)
    call MPI_Get(got, 1, MPI_INTEGER, next, first, 1, MPI_INTEGER, windows(1), e)
    call MPI_Win_fence(0, windows(1), e)
    call expect(got == 50 + next, 'a window of C''s')
    do index = 1, 3
      call MPI_Win_free(windows(index), e)
    end do
  end subroutine

  subroutine a_collective_matches_across_languages()
    integer :: one(1), total(1)
    one = 1
    if (me == 0) call MPI_Allreduce(one, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
    if (me /= 0) total = sum_in_c(1)
    call expect(total(1) == ranks, 'a sum')
  end subroutine

end module

program fortran_program
  use checks
  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  next = mod(me + 1, ranks)
  previous = mod(me + ranks - 1, ranks)
  call expect(count_nodes() == 1, 'whether MPI_Init has made a node')
  call windows_are_oriels()
  call active_epochs_move_data()
  call pairs_find_the_least_value()
  call a_target_that_computes_answers()
  call addresses_reach_a_dynamic_window()
  call a_shared_window_takes_loads()
  call attributes_are_values()
  call requests_cross_languages()
  call windows_of_both_languages_share_one_node()
  call a_collective_matches_across_languages()
  call MPI_Finalize(e)
end program
