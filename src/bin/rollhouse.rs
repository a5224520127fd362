fn main() -> std::process::ExitCode {
    rollhouse::cli::main()
}
