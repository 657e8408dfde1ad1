//! Slots and language hosts that compute procedural demands.
