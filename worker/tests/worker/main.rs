//! A pool of real slots and hosts, driven by a scripted dispatcher.

mod built_ins;
mod faults;
mod packaging;
mod processes;
mod python;
mod script;
mod slots;
mod values;
