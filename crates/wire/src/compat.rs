//! Released paths of items that have moved.

/// Moved to `pqdns_files`.
pub mod text_file {
    pub use pqdns_files::{Readers, line_at, read, read_in_pieces, read_up_to, write, writer_of};
}
