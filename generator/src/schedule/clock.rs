//! Pauses the machine every few milliseconds, so that the scheduler can check memory, interruption
//! and buffered output however long an evaluation takes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::machine::Alarm;

/// How long the machine runs between pauses.
const TICK: Duration = Duration::from_millis(4);

/// Requests a pause once a tick. It then sleeps until `paused` says that the pause has come, so
/// that a run that only waits costs nothing. It ends with the channel.
pub fn keep_time(pause_requested: &AtomicBool, alarm: &Alarm, paused: &mpsc::Receiver<()>) {
    loop {
        match paused.recv_timeout(TICK) {
            Ok(()) => {}
            Err(RecvTimeoutError::Timeout) => {
                pause_requested.store(true, Ordering::Relaxed);
                alarm.lock().iter().for_each(|native_code| native_code.request_pause());
                let _ = paused.recv();
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
