//! Writing to standard output and standard error.

/// Prints a line on standard output.
macro_rules! say {
    ($($format:tt)*) => {
        $crate::print::print(format!("{}\n", format_args!($($format)*)))
    };
}

/// Prints a line on standard error, for people rather than scripts.
macro_rules! remark {
    ($($format:tt)*) => {{
        let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{}\n", format_args!($($format)*)).as_bytes());
    }};
}

/// As `remark`, but only if standard error is a terminal: a script has no use for it.
macro_rules! aside {
    ($($format:tt)*) => {
        if std::io::IsTerminal::is_terminal(&std::io::stderr()) {
            remark!($($format)*);
        }
    };
}

/// Writes to standard output. A reader that has gone, as `head` does, ends the program quietly.
pub fn print(text: impl AsRef<[u8]>) {
    match crate::tty::write(text.as_ref()) {
        Ok(()) => {}
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => std::process::exit(141),
        Err(error) => {
            remark!("error: cannot write the output: {error}");
            std::process::exit(1)
        }
    }
}
