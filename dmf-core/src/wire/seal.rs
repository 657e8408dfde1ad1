//! Frames: a plain header, then a packet that is encrypted and authenticated if it leaves the
//! process.
//!
//! | Bytes | Holds |
//! |---|---|
//! | 4 | `GPSY` |
//! | 2 | the protocol version |
//! | 8, 8, 8 | a hash of the fleet's name, the key's fingerprint, the sender |
//! | 12 | the nonce |
//! | the rest | the addressee, the message and its body, then a tag of 16 bytes |
//!
//! The header, up to the sender, is the same in every version. A header alone is a *mismatch
//! notice*: it tells a node that someone in its fleet has another key or version.

use std::sync::atomic::{AtomicU64, Ordering};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use parking_lot::Mutex;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use rustc_hash::FxHashMap;

use super::{PROTOCOL_VERSION, Packet, Received};
use crate::agent::{Address, NodeId};
use crate::codec;
use crate::key::{self, Fingerprint, FleetKey};

const MAGIC: &[u8; 4] = b"GPSY";
const HEADER: usize = 30;
const SEALED: usize = HEADER + NONCE_LEN;
/// How many senders' keys are kept. Deriving one costs more than opening a small frame.
const KEPT_KEYS: usize = 1024;

/// Why a frame is not used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameRejection {
    /// It is for another fleet or node.
    NotOurs,
    Version(u16),
    Key(Fingerprint),
    Garbage,
}

/// Makes and opens the frames of one node on one transport.
pub struct Sealer {
    node: NodeId,
    fleet: u64,
    pub fingerprint: Fingerprint,
    cipher: Option<Cipher>,
}

/// Each sender has a key of its own, and counts its nonces up from a random start, so a nonce is
/// not used twice with one key however many frames a fleet sends.
struct Cipher {
    fleet_key: FleetKey,
    own: LessSafeKey,
    salt: [u8; 4],
    counter: AtomicU64,
    senders: Mutex<FxHashMap<NodeId, LessSafeKey>>,
}

impl Cipher {
    /// Decrypts what follows the nonce in place, and returns its length.
    fn open(&self, from: NodeId, frame: &mut [u8]) -> Option<usize> {
        let (plain, secret) = frame.split_at_mut(SEALED);
        let nonce = Nonce::try_assume_unique_for_key(&plain[HEADER..]).ok()?;
        let mut senders = self.senders.lock();
        if senders.len() > KEPT_KEYS {
            senders.clear();
        }
        let key = senders.entry(from).or_insert_with(|| key_of(from, &self.fleet_key));
        key.open_in_place(nonce, Aad::from(plain), secret).ok().map(|content| content.len())
    }
}

fn key_of(sender: NodeId, fleet_key: &FleetKey) -> LessSafeKey {
    let key = UnboundKey::new(&AES_256_GCM, &fleet_key.subkey(&sender.0.to_be_bytes()));
    LessSafeKey::new(key.expect("the key has 32 bytes"))
}

impl Sealer {
    /// Without a key, frames stay plain.
    pub fn new(node: NodeId, fleet: &str, key: Option<&FleetKey>) -> Self {
        Self {
            node,
            fleet: key::prefix(blake3::hash(fleet.as_bytes()).as_bytes()),
            fingerprint: key.map_or(Fingerprint(0), FleetKey::fingerprint),
            cipher: key.map(|key| Cipher {
                fleet_key: key.clone(),
                own: key_of(node, key),
                salt: key::random(),
                counter: u64::from_be_bytes(key::random()).into(),
                senders: Mutex::default(),
            }),
        }
    }

    fn header(&self, room: usize) -> Vec<u8> {
        let mut frame = Vec::with_capacity(HEADER + room);
        frame.put_slice(MAGIC);
        frame.put_u16(PROTOCOL_VERSION);
        frame.put_u64(self.fleet);
        frame.put_u64(self.fingerprint.0);
        frame.put_u64(self.node.0);
        frame
    }

    pub fn mismatch_notice(&self) -> Bytes {
        self.header(0).into()
    }

    /// Who should get a mismatch notice about this frame. A notice itself is never answered.
    pub fn notice_recipient(frame: &[u8]) -> Option<NodeId> {
        (frame.len() > HEADER).then(|| NodeId((&frame[HEADER - 8..]).get_u64()))
    }

    pub fn seal(&self, to: Address, packet: &Packet) -> Bytes {
        let addressee = if let Address::Node(node) = to { Some(node) } else { None };
        let mut frame = self.header(packet.body.len() + 160);
        frame.resize(SEALED, 0);
        codec::encode_into(&(addressee, &packet.message), &mut frame);
        frame.put_slice(&packet.body);
        if let Some(cipher) = &self.cipher {
            let mut nonce = [0; NONCE_LEN];
            nonce[..4].copy_from_slice(&cipher.salt);
            nonce[4..]
                .copy_from_slice(&cipher.counter.fetch_add(1, Ordering::Relaxed).to_be_bytes());
            let (plain, secret) = frame.split_at_mut(SEALED);
            plain[HEADER..].copy_from_slice(&nonce);
            let nonce = Nonce::assume_unique_for_key(nonce);
            let tag = cipher.own.seal_in_place_separate_tag(nonce, Aad::from(plain), secret);
            frame.put_slice(tag.expect("a frame is far below the cipher's limit").as_ref());
        }
        frame.into()
    }

    /// Reads the header, and returns the sender.
    pub fn inspect(&self, frame: &[u8]) -> Result<NodeId, FrameRejection> {
        let mut header = frame.get(..HEADER).and_then(|header| header.strip_prefix(MAGIC));
        let header = header.as_mut().ok_or(FrameRejection::Garbage)?;
        let version = header.get_u16();
        let fleet = header.get_u64();
        let fingerprint = Fingerprint(header.get_u64());
        if fleet != self.fleet {
            Err(FrameRejection::NotOurs)
        } else if version != PROTOCOL_VERSION {
            Err(FrameRejection::Version(version))
        } else if fingerprint != self.fingerprint {
            Err(FrameRejection::Key(fingerprint))
        } else if frame.len() < SEALED {
            Err(FrameRejection::Garbage)
        } else {
            Ok(NodeId(header.get_u64()))
        }
    }

    pub fn open(&self, frame: Bytes) -> Result<Received, FrameRejection> {
        let from = self.inspect(&frame)?;
        let content = match &self.cipher {
            None => frame.slice(SEALED..),
            Some(cipher) => {
                let mut frame = BytesMut::from(frame);
                let length = cipher.open(from, &mut frame).ok_or(FrameRejection::Garbage)?;
                frame.freeze().slice(SEALED..SEALED + length)
            }
        };
        let ((addressee, message), body): ((Option<NodeId>, _), _) =
            codec::decode_prefix(&content).map_err(|_| FrameRejection::Garbage)?;
        if addressee.is_some_and(|node| node != self.node) {
            return Err(FrameRejection::NotOurs);
        }
        Ok(Received { from, packet: Packet { message, body: content.slice_ref(body) } })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::wire::Message;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Without a key, the bytes reach the decoder of messages.
        #[test]
        fn any_bytes_give_a_packet_or_are_garbage(
            bytes in vec(prop_oneof![3 => 0..13_u8, 1 => any::<u8>()], 0..90),
        ) {
            let sealer = Sealer::new(NodeId(1), "fleet", None);
            prop_assert_eq!(sealer.open(bytes.clone().into()), Err(FrameRejection::Garbage));
            let frame = [sealer.header(0), vec![0; NONCE_LEN + 1], bytes].concat();
            match sealer.open(frame.into()) {
                Ok(Received { packet, .. }) => {
                    let again = sealer.open(sealer.seal(Address::Everyone, &packet));
                    prop_assert_eq!(again.map(|received| received.packet), Ok(packet));
                }
                Err(rejection) => prop_assert_eq!(rejection, FrameRejection::Garbage),
            }
        }

        #[test]
        fn a_sealed_frame_opens_only_whole_and_unchanged(
            body in vec(any::<u8>(), 0..40),
            place: usize,
            flip in 1..=255_u8,
        ) {
            let key = FleetKey::from_text("a key for the tests").unwrap();
            let [sender, reader] = [1, 2].map(|id| Sealer::new(NodeId(id), "fleet", Some(&key)));
            let packet = Packet { message: Message::Hello, body: body.into() };
            let frame = sender.seal(Address::Node(NodeId(2)), &packet);
            prop_assert_eq!(reader.open(frame.clone()), Ok(Received { from: NodeId(1), packet }));
            prop_assert_eq!(sender.open(frame.clone()), Err(FrameRejection::NotOurs));
            let place = place % frame.len();
            prop_assert!(reader.open(frame.slice(..place)).is_err());
            let mut altered = frame.to_vec();
            altered[place] ^= flip;
            prop_assert!(reader.open(altered.into()).is_err());
        }
    }
}
