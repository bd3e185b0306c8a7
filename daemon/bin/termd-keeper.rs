fn main() -> std::process::ExitCode {
    termd_keeper::main()
}
