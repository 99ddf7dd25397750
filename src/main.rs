// A scan makes many small allocations on every core, and musl's allocator takes a lock for each.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    vdiag::cli::main()
}
