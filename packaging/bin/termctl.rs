#[cfg(unix)]
use termd_ctl::main;
#[cfg(windows)]
use termd_win32::main;
