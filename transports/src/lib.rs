//! The middleware that carries demands, found by name.
