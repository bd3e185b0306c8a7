fn main() -> std::process::ExitCode {
    termd_daemon::main()
}
