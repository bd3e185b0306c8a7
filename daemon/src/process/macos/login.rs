//! Outliving the login session in which the daemon was started.

use libc::{kern_return_t, mach_port_t};

const TASK_BOOTSTRAP_PORT: i32 = 4;

unsafe extern "C" {
    static mut bootstrap_port: mach_port_t;
    static mach_task_self_: mach_port_t;
    fn bootstrap_get_root(port: mach_port_t, root: *mut mach_port_t) -> kern_return_t;
    fn bootstrap_look_up_per_user(
        port: mach_port_t,
        name: *const libc::c_char,
        user: libc::uid_t,
        found: *mut mach_port_t,
    ) -> kern_return_t;
    fn task_set_special_port(task: mach_port_t, which: i32, port: mach_port_t) -> kern_return_t;
}

/// Moves to the user's own bootstrap namespace. That of a login ends with it, and programs that are left in it can no
/// longer look up users or hosts. It must be called while the process has one thread.
pub fn leave_login_session() {
    let (mut root, mut own) = (0, 0);
    // SAFETY: each call writes one port name to a place of that type, and no other thread reads the global.
    unsafe {
        if bootstrap_get_root(bootstrap_port, &mut root) == 0
            && bootstrap_look_up_per_user(root, std::ptr::null(), libc::getuid(), &mut own) == 0
            && task_set_special_port(mach_task_self_, TASK_BOOTSTRAP_PORT, own) == 0
        {
            bootstrap_port = own;
        }
    }
}
