//! Reads a line from the terminal without showing it.

use std::io::{self, ErrorKind, Read, Write};
use std::process::{Command, Stdio};

const INTERRUPT: u8 = 0x03;
const END_OF_INPUT: u8 = 0x04;
const BACKSPACE: u8 = 0x08;
const ERASE_LINE: u8 = 0x15;
const DELETE: u8 = 0x7f;

fn stty(arguments: &[&str]) -> io::Result<String> {
    let output = Command::new("stty").args(arguments).stdin(Stdio::inherit()).output()?;
    let printed = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    output.status.success().then_some(printed).ok_or_else(|| io::Error::other("stty has failed"))
}

/// Standard input must be a terminal. Ctrl-C comes as a byte and not as a signal, so that the echo is always put back.
pub fn hidden_line(prompt: &str) -> io::Result<Vec<u8>> {
    let before = stty(&["-g"])?;
    stty(&["-echo", "-icanon", "-isig", "min", "1"])?;
    let line = write!(io::stderr(), "{prompt}").and_then(|()| read_line());
    stty(&[&before])?;
    writeln!(io::stderr()).and(line)
}

fn read_line() -> io::Result<Vec<u8>> {
    let (mut line, mut typed) = (Vec::new(), vec![0; 1 << 16]);
    loop {
        let count = io::stdin().read(&mut typed)?;
        for (at, &byte) in typed[..count].iter().enumerate() {
            match byte {
                b'\n' | b'\r' | END_OF_INPUT if typed[at + 1..count].trim_ascii().is_empty() => {
                    return Ok(line);
                }
                b'\n' | b'\r' => return Err(io::Error::other("the prompt takes only one line")),
                INTERRUPT => return Err(ErrorKind::Interrupted.into()),
                // A character's later bytes start with the bits 10.
                BACKSPACE | DELETE => while line.pop().is_some_and(|last| last >> 6 == 0b10) {},
                ERASE_LINE => line.clear(),
                _ => line.push(byte),
            }
        }
        if count == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
}
