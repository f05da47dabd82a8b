//! The `envforge` command.

fn main() -> std::process::ExitCode {
    envforge::main()
}
