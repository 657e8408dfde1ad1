//! Takes short replies out of a host's output.
//!
//! After a call, a host writes a mark to its output and then a reply to its socket. To save the
//! second system call, it may instead write the mark backwards and the reply in one piece.

use memchr::memmem::Finder;

use super::inbox::{self, Inbox};

pub struct ShortReplies {
    mark: Box<[u8]>,
    reversed_mark: Finder<'static>,
    /// The last bytes received, if they may be the start of a reply.
    undecided: Vec<u8>,
    output: Vec<u8>,
    pub inbox: Inbox,
}

impl ShortReplies {
    pub fn new(mark: &[u8]) -> Self {
        let reversed: Vec<u8> = mark.iter().rev().copied().collect();
        Self {
            mark: mark.into(),
            reversed_mark: Finder::new(&reversed).into_owned(),
            undecided: Vec::new(),
            output: Vec::new(),
            inbox: Inbox::default(),
        }
    }

    /// Takes bytes from the output pipe, and returns them with a mark in the place of each reply.
    /// A short write is never torn, so the bytes can end within one only if `has_more` is true.
    pub fn receive(&mut self, bytes: &[u8], has_more: bool) -> &[u8] {
        self.output.clear();
        self.undecided.extend_from_slice(bytes);
        let (reversed_mark, mut rest) = (self.reversed_mark.needle(), &self.undecided[..]);
        loop {
            // Most calls print nothing, so that one reply follows another.
            let found = rest.starts_with(reversed_mark).then_some(0);
            let start = found.or_else(|| self.reversed_mark.find(rest)).unwrap_or_else(|| {
                let near_the_end = rest.len().saturating_sub(reversed_mark.len())..rest.len();
                let begins_mark = |at: &usize| reversed_mark.starts_with(&rest[*at..]);
                near_the_end
                    .into_iter()
                    .filter(|_| has_more)
                    .find(begins_mark)
                    .unwrap_or(rest.len())
            });
            self.output.extend_from_slice(&rest[..start]);
            rest = &rest[start..];
            let after_mark = rest.strip_prefix(reversed_mark).unwrap_or_default();
            let Some(length) = inbox::whole_frame(after_mark) else { break };
            self.inbox.push(&after_mark[..length]);
            self.output.extend_from_slice(&self.mark);
            rest = &after_mark[length..];
        }
        let decided = self.undecided.len() - rest.len();
        self.undecided.drain(..decided);
        &self.output
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_are_found_however_the_output_arrives() {
        let stream = b"one>-<\x02\0\0\0V1>-<\x01\0\0\0Etwo >- <->";
        for size in 1..=stream.len() {
            let mut replies = ShortReplies::new(b"<->");
            let chunks = stream.chunks(size).chain([&[][..]]);
            let receive = |chunk: &[u8]| replies.receive(chunk, chunk.len() == size).to_vec();
            let output: Vec<u8> = chunks.flat_map(receive).collect();
            assert_eq!(output, b"one<-><->two >- <->");
            let frames = std::iter::from_fn(|| replies.inbox.take_frame().map(<[u8]>::to_vec));
            assert_eq!(frames.collect::<Vec<_>>(), [&b"V1"[..], b"E"]);
        }
    }
}
