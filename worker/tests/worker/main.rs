//! A pool of real slots and hosts, driven by a scripted dispatcher.

mod built_ins;
mod c;
mod faults;
mod java;
mod java_objects;
mod kept;
mod packaging;
mod processes;
mod prototypes;
mod python;
mod python_natives;
mod python_objects;
mod script;
mod shell;
mod slots;
mod values;
