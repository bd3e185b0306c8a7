//! Looking up users from a static program.

/// A static glibc would load the system's modules for LDAP and the like, which need the very glibc that they were
/// built for. So such a program reads `/etc/passwd` alone, and termd does without the names of other users.
pub fn keep_lookups_local() {
    #[cfg(all(target_env = "gnu", target_os = "linux", target_feature = "crt-static"))]
    #[allow(unsafe_code)]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        // SAFETY: This is its declaration in <nss.h>, and both texts end in NUL and live for ever.
        unsafe { __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr()) };
    }
}
