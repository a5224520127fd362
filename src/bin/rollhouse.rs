// The system's allocator keeps the collector's large batches once for each thread that has held one.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    rollhouse::cli::main()
}
