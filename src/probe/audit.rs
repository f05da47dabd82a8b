//! The `LD_AUDIT` module: appends the name of each library that a process loads to `$ENVFORGE_AUDIT_LOG`.

#![no_std]

use core::ffi::{CStr, c_char, c_int};

unsafe extern "C" {
    fn getenv(name: *const c_char) -> *const c_char;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn write(fd: c_int, bytes: *const u8, count: usize) -> isize;
    fn realpath(path: *const c_char, resolved: *mut u8) -> *const c_char;
    safe fn close(fd: c_int) -> c_int;
    safe fn _exit(status: c_int) -> !;
}

const WRITE_APPEND_CLOEXEC: c_int = 0o1 | 0o2000 | 0o2_000_000;
const PATH_MAX: usize = 4096;

/// The start of glibc's `struct link_map`.
#[repr(C)]
pub struct LinkMap {
    address: usize,
    name: *const c_char,
}

#[unsafe(no_mangle)]
pub extern "C" fn la_version(_: u32) -> u32 {
    1
}

/// # Safety
/// `map` is ld.so's record of the object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objopen(map: &LinkMap, _namespace: isize, _cookie: *mut usize) -> u32 {
    let mut path = [0; PATH_MAX];
    // SAFETY: every string ends in a NUL, and `path` has the room that realpath requires.
    unsafe {
        let log = getenv(c"ENVFORGE_AUDIT_LOG".as_ptr());
        if log.is_null() || realpath(map.name, path.as_mut_ptr()).is_null() {
            return 0;
        }
        // One appending write, NUL included, keeps the records of many processes apart.
        let record = CStr::from_ptr(path.as_ptr().cast()).to_bytes_with_nul();
        let fd = open(log, WRITE_APPEND_CLOEXEC);
        write(fd, record.as_ptr(), record.len());
        close(fd);
    }
    0
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    _exit(70)
}
