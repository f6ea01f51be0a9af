//! The daemon: configuration, workers, the hit path and the admin pages.

mod admin;
mod config;
mod daemon;
mod demo;
mod discovery;
mod encryption;
mod keeper;
mod lan;
mod listeners;
mod network;
mod on_link;
mod privileges;
mod refusals;
mod responder;
mod screen;
mod server;
mod service;
mod shared;
mod shim;
mod signals;
mod start_error;
mod state;
mod valkey;
mod workers;

pub use admin::read_token;
pub use config::{Config, ConfigError, parse_network};
#[cfg(unix)]
pub use daemon::raise_file_limit;
pub use daemon::{check, run, run_demo, run_shim, trace_here};
pub use keeper::ReloadError;
pub use server::Server;
pub use shim::{Shim, ShimSettings};
pub use start_error::StartError;
