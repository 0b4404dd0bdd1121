//! The `astragal` program. It is a library too, so that the Python package can bring it along.

fn main() -> std::process::ExitCode {
    astragal_program::main(std::env::args_os()).into()
}
