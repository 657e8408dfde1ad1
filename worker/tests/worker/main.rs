//! A pool of real slots and hosts, driven by a scripted dispatcher.

mod built_ins;
mod c;
mod call_isolation;
mod faults;
mod java;
mod java_objects;
mod java_order;
mod kept;
mod package_data;
mod packaging;
mod processes;
mod prototypes;
mod python;
mod python_natives;
mod python_objects;
mod script;
mod shared_arrays;
mod shell;
mod shell_pipes;
mod slots;
mod values;
