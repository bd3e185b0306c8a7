#[cfg(unix)]
use termd_daemon::main;
#[cfg(windows)]
use termd_win32::daemon as main;
