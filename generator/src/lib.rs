//! The eduction engine, which evaluates a core program.
