!> Built programs and tuned shapes on disk.
!!
!! An entry is one file: its checksum in 24 characters, its whole key, a NUL and the value. A key
!! may live in two of a fixed number of files, which bounds the cache without listing it. Files
!! are renamed into place, and whatever is unreadable or does not match is a miss.
module psyocl_cache
  use, intrinsic :: iso_c_binding
  use psyocl_system
  implicit none
  private
  public :: cache_load, cache_store, cache_lock, cache_unlock, digest, NO_LOCK

  character(len=*), parameter :: VERSION = 'v1'
  integer, parameter :: SLOTS = 512, LARGEST_ENTRY = 4 * 1024**2, DIGEST_LENGTH = 24
  integer(c_int), parameter :: NO_LOCK = -1

contains

  !> The folder of the entries; empty if the cache is off.
  function folder()
    character(len=:), allocatable :: folder
    folder = ''
    if (.not. switched('PSYCLONE_OPENCL_CACHE', .true.)) return
    if (environment('PSYCLONE_OPENCL_CACHE') /= '') then
      folder = environment('PSYCLONE_OPENCL_CACHE') // '/' // VERSION
    else if (environment('XDG_CACHE_HOME') /= '') then
      folder = environment('XDG_CACHE_HOME') // '/psyclone-opencl/' // VERSION
    else if (environment('HOME') /= '') then
      folder = environment('HOME') // '/.cache/psyclone-opencl/' // VERSION
    end if
  end function folder

  logical function cache_enabled()
    cache_enabled = folder() /= ''
  end function cache_enabled

  !> `value` is left unallocated on a miss.
  subroutine cache_load(key, value)
    character(len=*), intent(in) :: key
    character(len=:), allocatable, intent(out) :: value
    character(len=:), allocatable :: entry
    integer :: way
    if (.not. cache_enabled()) return
    do way = 1, 2
      call read_file(slot(key, way), entry)
      if (.not. holds(entry, key)) cycle
      value = entry(DIGEST_LENGTH + len(key) + 2:)
      return
    end do
  end subroutine cache_load

  !> A value that is too large is stored as an empty one.
  subroutine cache_store(key, value)
    character(len=*), intent(in) :: key, value
    character(len=:), allocatable :: kept, path, draft
    integer :: unit, status, closed
    if (.not. cache_enabled()) return
    kept = ''
    if (len(value) <= LARGEST_ENTRY) kept = value
    call make_folders(folder() // '/')
    path = place_for(key)
    draft = path // '.' // decimal(c_getpid())
    open(newunit=unit, file=draft, access='stream', action='write', status='replace', iostat=status)
    if (status /= 0) return
    write(unit, iostat=status) digest(key // c_null_char // kept), key, c_null_char, kept
    close(unit, iostat=closed)
    if (status == 0 .and. closed == 0) status = c_rename(draft // c_null_char, path // c_null_char)
    if (status /= 0 .or. closed /= 0) status = c_remove(draft // c_null_char)
  end subroutine cache_store

  !> Wait until no other process holds the key's lock, and take it. NO_LOCK if the cache is off or
  !! read-only. The system frees the lock of a process that dies.
  integer(c_int) function cache_lock(key) result(lock)
    character(len=*), intent(in) :: key
    integer(c_int), parameter :: F_LOCK = 1
    character(len=:), allocatable :: path
    integer(c_int) :: ignored
    lock = NO_LOCK
    if (.not. cache_enabled()) return
    path = folder() // '-locks/' // slot_number(key, 1)
    call make_folders(path)
    lock = c_creat(path // c_null_char, int(o'666', c_int))
    if (lock /= NO_LOCK) ignored = c_lockf(lock, F_LOCK, 0_c_long)
  end function cache_lock

  subroutine cache_unlock(lock)
    integer(c_int), intent(in) :: lock
    integer(c_int) :: ignored
    if (lock /= NO_LOCK) ignored = c_close(lock)
  end subroutine cache_unlock

  !> The key's own file if it has one, or else a free one, or else either.
  function place_for(key) result(path)
    character(len=*), intent(in) :: key
    character(len=:), allocatable :: path, entry
    integer :: way, chosen
    chosen = 1 + modulo(c_getpid(), 2)
    do way = 2, 1, -1
      call read_file(slot(key, way), entry)
      if (.not. intact(entry)) then
        chosen = way
      else if (holds(entry, key)) then
        chosen = way
        exit
      end if
    end do
    path = slot(key, chosen)
  end function place_for

  function slot(key, way) result(path)
    character(len=*), intent(in) :: key
    integer, intent(in) :: way
    character(len=:), allocatable :: path
    path = folder() // '/' // slot_number(key, way) // '.bin'
  end function slot

  function slot_number(key, way) result(digits)
    character(len=*), intent(in) :: key
    integer, intent(in) :: way
    character(len=:), allocatable :: digits
    digits = decimal(mod(hash(key, way), int(SLOTS, long)))
  end function slot_number

  logical function intact(entry)
    character(len=:), allocatable, intent(in) :: entry
    intact = allocated(entry)
    if (intact) intact = len(entry) > DIGEST_LENGTH
    if (intact) intact = entry(:DIGEST_LENGTH) == digest(entry(DIGEST_LENGTH + 1:))
  end function intact

  logical function holds(entry, key)
    character(len=:), allocatable, intent(in) :: entry
    character(len=*), intent(in) :: key
    holds = intact(entry)
    if (holds) holds = index(entry(DIGEST_LENGTH + 1:), key // c_null_char) == 1
  end function holds

  subroutine make_folders(path)
    character(len=*), intent(in) :: path
    integer(c_int) :: ignored
    integer :: k
    do k = 2, len(path)
      if (path(k:k) == '/') ignored = c_mkdir(path(:k - 1) // c_null_char, int(o'777', c_int))
    end do
  end subroutine make_folders

  function digest(text)
    character(len=*), intent(in) :: text
    character(len=DIGEST_LENGTH) :: digest
    write(digest, '(3z8.8)') hash(text, 1), hash(text, 2), len(text)
  end function digest

  !> One of two independent polynomial hashes, below 2**31.
  pure integer(long) function hash(text, which)
    character(len=*), intent(in) :: text
    integer, intent(in) :: which
    integer(long), parameter :: BASES(2) = [1103515245_long, 742938285_long]
    integer :: k
    hash = 1
    do k = 1, len(text)
      hash = mod((hash + modulo(ichar(text(k:k)), 256)) * BASES(which), 2147483647_long)
    end do
  end function hash

end module psyocl_cache
