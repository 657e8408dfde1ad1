//! A relay on loopback that makes the way to a broker long or slow.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::sync_channel;
use std::thread;
use std::time::{Duration, Instant};

/// How many bytes are passed on at a time, and how many such chunks can be on their way.
const CHUNK: usize = 2048;
const CHUNKS_UNDER_WAY: usize = 256;

/// What a relay does to each direction of each connection.
#[derive(Clone, Copy, Debug)]
pub struct LinkShape {
    /// How long a byte takes to cross.
    pub delay: Duration,
    /// How many bytes cross in a second.
    pub bytes_per_second: u32,
}

/// Starts a relay to a loopback port, and returns its own port. It lasts as long as this process.
pub fn relay(target: u16, shape: LinkShape) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    let join = move |near: TcpStream| {
        let far = TcpStream::connect((Ipv4Addr::LOCALHOST, target))?;
        pass_on(near.try_clone()?, far.try_clone()?, shape)?;
        pass_on(far, near, shape)
    };
    // A client whose connection cannot be relayed finds it closed.
    thread::spawn(move || listener.incoming().for_each(|near| drop(near.and_then(join))));
    Ok(port)
}

/// Starts the threads that move the bytes of one direction.
fn pass_on(mut from: TcpStream, mut to: TcpStream, shape: LinkShape) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, chunks) = sync_channel(CHUNKS_UNDER_WAY);
    thread::spawn(move || {
        let mut chunk = [0; CHUNK];
        while let Ok(length @ 1..) = from.read(&mut chunk) {
            let sending = Duration::from_secs(1) * length as u32 / shape.bytes_per_second;
            thread::sleep(sending);
            if sender.send((Instant::now() + shape.delay, chunk[..length].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (due, chunk) in chunks {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if to.write_all(&chunk).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both)
    });
    Ok(())
}
