//! Prints the number of rows on standard input, and their digest.

use std::io;

use nexmark_events::Digest;

fn main() -> io::Result<()> {
    let mut digest = Digest::default();
    digest.add(io::stdin().lock())?;
    println!("{digest}");
    Ok(())
}
