//! Giving freed memory back to the system.

/// glibc keeps what is freed in the middle of its heaps, each for the threads that use that heap, until it is told.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn release_unused() {
    // SAFETY: it takes no pointer, locks each heap itself, and touches only memory that is free.
    unsafe { libc::malloc_trim(0) };
}

/// Other allocators give it back by themselves.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn release_unused() {}
