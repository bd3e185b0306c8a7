#[cfg(unix)]
use termd_keeper::main;
#[cfg(windows)]
use termd_win32::daemon as main;
