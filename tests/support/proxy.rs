//! Stands between a job and a server of the test's own, and does what networks and busy servers do.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Handles each connection on a thread of its own. Returns the port.
fn listen(handle: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let handle = handle.clone();
            std::thread::spawn(move || handle(client));
        }
    });
    port
}

/// A link to `port` that carries so many bytes a second towards it. Returns its own port.
pub fn slow_link(port: u16, bytes_a_second: u32) -> u16 {
    listen(move |mut client| {
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
        std::thread::spawn(move || {
            io::copy(&mut answers, &mut back).and(back.shutdown(Shutdown::Both))
        });
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = client.read(&mut buffer) {
            std::thread::sleep(Duration::from_secs(length as u64) / bytes_a_second);
            server.write_all(&buffer[..length])?;
        }
        server.shutdown(Shutdown::Both)
    })
}

/// What becomes of a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Served,
    /// With this status. The server never sees it.
    Refused(u16),
    /// The server carries it out, and the client gets this status, or with none a closed connection.
    AnswerLost(Option<u16>),
    /// The server carries it out, and the client waits for an answer until it gives up.
    Unanswered,
}

type Rule = Arc<dyn Fn(&str) -> Fate + Send + Sync>;

pub struct HttpProxy {
    pub port: u16,
    rule: Arc<Mutex<Rule>>,
    /// The first line of each request that the server has carried out.
    served: Arc<Mutex<Vec<String>>>,
}

impl HttpProxy {
    pub fn to(port: u16) -> Self {
        let rule = Arc::new(Mutex::new(Arc::new(|_: &str| Fate::Served) as Rule));
        let served = Arc::<Mutex<Vec<String>>>::default();
        let (own_rule, own_served) = (rule.clone(), served.clone());
        let port = listen(move |mut client| {
            let (first, request) = read_request(&client)?;
            let rule = own_rule.lock().unwrap().clone();
            let (fate, mut answer) = (rule(&first), Vec::new());
            if !matches!(fate, Fate::Refused(_)) {
                let mut server = TcpStream::connect(("127.0.0.1", port))?;
                server.write_all(&request)?;
                server.read_to_end(&mut answer)?;
                own_served.lock().unwrap().push(first);
            }
            match fate {
                Fate::Served => client.write_all(&answer),
                Fate::Refused(status) | Fate::AnswerLost(Some(status)) => write!(
                    client,
                    "HTTP/1.1 {status} Fault\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
                ),
                Fate::AnswerLost(None) => Ok(()),
                Fate::Unanswered => client.read(&mut [0]).map(drop),
            }
        });
        Self { port, rule, served }
    }

    /// It is given each request's first line, and may hold the request up.
    pub fn set_rule(&self, rule: impl Fn(&str) -> Fate + Send + Sync + 'static) {
        *self.rule.lock().unwrap() = Arc::new(rule);
    }

    pub fn served(&self) -> Vec<String> {
        self.served.lock().unwrap().clone()
    }
}

/// Its first line, and all of it as the only request of a connection.
fn read_request(client: &TcpStream) -> io::Result<(String, Vec<u8>)> {
    let (mut reader, mut first, mut length) = (BufReader::new(client), String::new(), 0);
    reader.read_line(&mut first)?;
    let mut request = format!("{first}connection: close\r\n").into_bytes();
    loop {
        let mut line = String::new();
        if reader.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        request.extend(line.bytes());
        if let Some(number) = line.to_lowercase().strip_prefix("content-length:") {
            length = number.trim().parse().unwrap();
        } else if line == "\r\n" {
            reader.take(length).read_to_end(&mut request)?;
            return Ok((first, request));
        }
    }
}
