//! Making processes cheaply: a command costs one copy of our page tables, for its warden.
#![allow(unsafe_code, reason = "talks to the OS")]

use std::cell::Cell;
use std::ffi::{CStr, OsStr, c_int, c_uint, c_void};
use std::ops::Range;
use std::os::fd::RawFd;
use std::sync::OnceLock;
use std::{io, ptr};

use libc::{CLONE_VFORK, CLONE_VM, SIGCHLD, SIGCONT, SIGKILL, pid_t};

use super::Jail;
use super::jail::Shared;
use crate::sys::{self, check};

/// Room for the calls of a process that shares our memory. Only the pages in use are touched.
pub(crate) struct Stack(Vec<u128>);

impl Stack {
    pub(crate) fn new() -> Self {
        Self(Vec::with_capacity(120 * 1024 / size_of::<u128>()))
    }

    fn top(&self) -> *mut c_void {
        self.0.as_ptr().wrapping_add(self.0.capacity()).cast_mut().cast()
    }
}

/// Forks a warden into the namespaces of `jail`, and gives the child of ours that stands for it.
/// `serve` does not return. If the fork cannot get that far, it calls `fail`.
pub(crate) fn fork_warden(
    jail: &Jail,
    serve: &dyn Fn(),
    fail: &dyn Fn(io::Error),
) -> io::Result<pid_t> {
    let secrets = secrets();
    let live = || {
        disguise(&secrets, c"warden");
        // SAFETY: takes no pointer.
        unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
        serve();
    };
    let Some(shared) = &jail.shared else { return fork(0, &live) };
    let stack = Stack::new();
    fork(0, &|| stand_in(shared, &stack, &live).unwrap_or_else(fail))
}

/// Starts a warden in the namespaces, collects it, and ends as it did. Fork-safe.
///
/// The keeper cannot finish exiting until every warden has been collected. Were wardens our own
/// children, a supervisor that inherits those when we are killed, and collects them one by one,
/// could wait for the keeper first, and for ever.
fn stand_in(shared: &Shared, stack: &Stack, live: &dyn Fn()) -> io::Result<()> {
    // SAFETY: the only pointer is to a constant.
    unsafe {
        // Out of reach of signals sent to our owner's group.
        libc::setpgid(0, 0);
        libc::prctl(libc::PR_SET_NAME, c"warden".as_ptr());
    }
    let live: &dyn Fn() = &|| {
        // SAFETY: takes no pointer.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, SIGKILL) };
        live();
    };
    // SAFETY: from here on this process only waits, in calls that do not fail and so leave `errno`
    // alone, and it never returns while the warden lives.
    let warden = unsafe { share_memory(shared.join()?, stack, &live) }?;
    close_all_but(&[]);
    while let Ok((_, status)) = sys::wait(warden, libc::WUNTRACED) {
        if libc::WIFSTOPPED(status) {
            let _ = sys::kill(warden, SIGCONT);
        } else if libc::WIFSIGNALED(status) {
            let _ = sys::kill(std::process::id().cast_signed(), SIGKILL);
        } else {
            break;
        }
    }
    Ok(())
}

/// Starts the command's process, and returns once `exec` has replaced or ended it. Fork-safe.
pub(crate) fn start_command(stack: &Stack, exec: &dyn Fn()) -> io::Result<pid_t> {
    borrow_memory(0, stack, exec)
}

/// Runs the fork-safe `work` in a short-lived process made with `flags`. Signals must be blocked.
pub(super) fn in_helper<T>(flags: c_int, work: &dyn Fn() -> io::Result<T>) -> io::Result<T> {
    let result = Cell::new(None);
    let pid = borrow_memory(flags, &Stack::new(), &|| result.set(Some(work())))?;
    let _ = sys::wait(pid, 0);
    result.into_inner().unwrap_or_else(|| Err(io::Error::other("a helper process was killed")))
}

/// Runs `work` in a process that uses our memory while this thread waits. Fork-safe.
fn borrow_memory(flags: c_int, stack: &Stack, work: &dyn Fn()) -> io::Result<pid_t> {
    // SAFETY: this thread sleeps until the process execs or exits.
    unsafe { share_memory(flags | CLONE_VFORK, stack, &work) }
}

/// Runs `work` in a process that uses our memory. Fork-safe.
///
/// # Safety
/// Until that process execs or exits, `stack` and `work` must stay valid, and the caller must leave
/// this thread's own state to it.
unsafe fn share_memory(flags: c_int, stack: &Stack, work: &&dyn Fn()) -> io::Result<pid_t> {
    extern "C" fn enter(work: *mut c_void) -> c_int {
        // SAFETY: points to the argument of `share_memory`.
        unsafe { (*work.cast::<&dyn Fn()>())() };
        sys::exit(0)
    }
    let work = ptr::from_ref(work).cast_mut().cast();
    // SAFETY: the caller's promise.
    check(unsafe { libc::clone(enter, stack.top(), flags | CLONE_VM | SIGCHLD, work) })
}

/// Runs the fork-safe `life` in a copy of this process made with `flags`. Fork-safe.
pub(super) fn fork(flags: c_int, life: &dyn Fn()) -> io::Result<pid_t> {
    // SAFETY: with no stack given this is `fork`, and the copy runs only fork-safe code.
    match check(unsafe { libc::syscall(libc::SYS_clone, flags | SIGCHLD, 0usize, 0, 0, 0) })? {
        0 => {
            life();
            sys::exit(0)
        }
        pid => Ok(pid as pid_t),
    }
}

/// Where our arguments and first environment lie: what /proc shows of a process.
pub(super) fn secrets() -> Range<usize> {
    static RANGE: OnceLock<Option<Range<usize>>> = OnceLock::new();
    let find = || {
        let stat = std::fs::read("/proc/self/stat").ok()?;
        let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let mut fields = after_name.split_whitespace().skip(45).map(|field| field.parse().ok());
        let mut next = || fields.next().flatten();
        let (args, env) = (next()?..next()?, next()?..next()?);
        (args.start != 0 && args.end == env.start).then_some(args.start..env.end)
    };
    RANGE.get_or_init(find).clone().unwrap_or_default()
}

/// Moves a variable's value out of the memory that /proc shows, if this is the only thread.
pub(crate) fn conceal_variable(name: &OsStr, value: &OsStr) {
    let is_alone = std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1);
    let (true, Ok(c_name)) = (is_alone, sys::c_string(name)) else { return };
    // SAFETY: no other thread can use the environment. The old value lies on our first stack, and
    // nothing refers to it once `set_var` has stored a copy.
    unsafe {
        let shown = libc::getenv(c_name.as_ptr());
        if secrets().contains(&shown.addr()) {
            std::env::set_var(name, value);
            shown.write_bytes(0, libc::strlen(shown));
        }
    }
}

/// Makes a fork show no key and no prompt, and match no `pkill` meant for others. Fork-safe.
pub(super) fn disguise(secrets: &Range<usize>, name: &CStr) {
    let start = ptr::with_exposed_provenance_mut::<u8>(secrets.start);
    // SAFETY: the range is this fork's own copy of strings on its first stack, which it never
    // reads again. The name is copied only if it fits.
    unsafe {
        if secrets.len() > name.count_bytes() {
            start.write_bytes(0, secrets.len());
            start.copy_from(name.as_ptr().cast(), name.count_bytes());
        }
        libc::prctl(libc::PR_SET_NAME, name.as_ptr());
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
    }
}

/// Closes every descriptor that is not in the sorted `kept`. Fork-safe.
pub(crate) fn close_all_but(kept: &[RawFd]) {
    let mut first = 0;
    for end in kept.iter().copied().chain([RawFd::MAX]) {
        // SAFETY: the fork that calls this drops no descriptor afterwards.
        close_range(first..end, 0, |fd| unsafe { libc::close(fd) });
        first = end.saturating_add(1);
    }
}

/// Keeps descriptors that we inherited from reaching the program. Fork-safe.
pub(crate) fn close_on_exec_from(first: RawFd) {
    // SAFETY: takes no pointer.
    let mark = |fd| unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    close_range(first..RawFd::MAX, libc::CLOSE_RANGE_CLOEXEC, mark);
}

/// Before Linux 5.11, falls back on calling `each` for the open descriptors.
fn close_range(range: Range<RawFd>, flags: c_uint, each: impl Fn(RawFd) -> c_int) {
    // SAFETY: takes no pointer; the callers answer for what is closed.
    let at_once =
        || unsafe { libc::syscall(libc::SYS_close_range, range.start, range.end - 1, flags) };
    if !range.is_empty() && at_once() != 0 {
        let end = super::procfs::highest_descriptor().map_or(1024, |highest| highest + 1);
        for fd in range.start..range.end.min(end) {
            each(fd);
        }
    }
}
