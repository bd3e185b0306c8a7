fn main() -> std::process::ExitCode {
    termd_ctl::main()
}
