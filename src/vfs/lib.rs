//! A SQLite file system (VFS) that blanks the unused space of each page as it writes the page to the database.
//!
//! `secure_delete` overwrites a deleted row where it is. But when SQLite rebalances a b-tree, it leaves copies of the
//! rows that it has moved, and those outlive the rows. SQLite's own remedy is `VACUUM`, which rewrites the whole file.

mod page;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::{Once, OnceLock};

use libsqlite3_sys::{
    SQLITE_CANTOPEN, SQLITE_IOERR_WRITE, SQLITE_OK, SQLITE_OPEN_MAIN_DB, sqlite3_file, sqlite3_io_methods,
    sqlite3_vfs, sqlite3_vfs_find, sqlite3_vfs_register,
};
use parking_lot::Mutex;

const NAME: &CStr = c"ai-memory";

type Open =
    unsafe extern "C" fn(*mut sqlite3_vfs, *const c_char, *mut sqlite3_file, c_int, *mut c_int) -> c_int;

static SYSTEM_OPEN: OnceLock<Option<Open>> = OnceLock::new();

/// A file's methods with `xWrite` replaced. SQLite gets a pointer to the first field, and so to the whole.
#[repr(C)]
struct Methods {
    replaced: sqlite3_io_methods,
    original: &'static sqlite3_io_methods,
}

/// Registers the file system, and returns the name under which to open databases with it.
pub fn register() -> &'static str {
    static ONCE: Once = Once::new();
    // SAFETY: the default VFS is static, and its copy is leaked. The copy keeps `pAppData`, so the system's methods
    // work on it as on their own.
    ONCE.call_once(|| unsafe {
        if let Some(system) = sqlite3_vfs_find(std::ptr::null()).as_ref() {
            SYSTEM_OPEN.get_or_init(|| system.xOpen);
            let copy = sqlite3_vfs { zName: NAME.as_ptr(), xOpen: Some(open), ..*system };
            sqlite3_vfs_register(Box::into_raw(Box::new(copy)), 0);
        }
    });
    NAME.to_str().expect("the name is ASCII")
}

unsafe extern "C" fn open(
    vfs: *mut sqlite3_vfs,
    name: *const c_char,
    file: *mut sqlite3_file,
    flags: c_int,
    out_flags: *mut c_int,
) -> c_int {
    let Some(Some(system_open)) = SYSTEM_OPEN.get() else { return SQLITE_CANTOPEN };
    // SAFETY: the arguments are SQLite's own. Once it is open, a file points to one of the system's static tables.
    unsafe {
        let status = system_open(vfs, name, file, flags, out_flags);
        if status == SQLITE_OK && flags & SQLITE_OPEN_MAIN_DB != 0 {
            (*file).pMethods = std::ptr::from_ref(replacement_for(&*(*file).pMethods)).cast();
        }
        status
    }
}

/// A system has a table of methods for each way of locking files.
fn replacement_for(original: &'static sqlite3_io_methods) -> &'static Methods {
    static MADE: Mutex<Vec<&'static Methods>> = Mutex::new(Vec::new());
    let mut made = MADE.lock();
    made.iter().copied().find(|it| std::ptr::eq(it.original, original)).unwrap_or_else(|| {
        let replaced = sqlite3_io_methods { xWrite: Some(write), ..*original };
        let methods = &*Box::leak(Box::new(Methods { replaced, original }));
        made.push(methods);
        methods
    })
}

unsafe extern "C" fn write(
    file: *mut sqlite3_file,
    data: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: only a `Methods` has this function, and SQLite passes `length` readable bytes.
    let (original, page) = unsafe {
        let methods = &*(*file).pMethods.cast::<Methods>();
        (methods.original, std::slice::from_raw_parts(data.cast::<u8>(), length as usize))
    };
    let (Some(read), Some(write)) = (original.xRead, original.xWrite) else { return SQLITE_IOERR_WRITE };
    let is_safe_to_blank = || {
        let mut header = [0; page::FILE_HEADER_BYTES];
        // SAFETY: the file is open, and `header` has the length that is given.
        let status = unsafe { read(file, header.as_mut_ptr().cast(), header.len() as c_int, 0) };
        status == SQLITE_OK && page::has_distinct_pages(&header, page.len())
    };
    let leftovers = page::gap(page).filter(|gap| page[gap.clone()].iter().any(|byte| *byte != 0));
    let blanked = leftovers.filter(|_| is_safe_to_blank()).map(|gap| {
        let mut copy = page.to_vec();
        copy[gap].fill(0);
        copy
    });
    // SAFETY: the file is open, and either buffer has `length` bytes.
    unsafe { write(file, blanked.as_deref().unwrap_or(page).as_ptr().cast(), length, offset) }
}
