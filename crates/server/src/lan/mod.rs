//! The files and downloads that local names and blocking come from, kept current.

mod due_list;
mod lists;
mod names;
mod saved_copy;
mod watch;

pub(crate) use due_list::DueList;
pub(crate) use lists::{ListSpec, ListStatus, Lists, Origin};
pub(crate) use names::{NameFiles, UnreadFile};
