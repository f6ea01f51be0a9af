//! The daemon: configuration, workers, the hit path and the admin pages.

mod admin;
mod config;
mod daemon;
mod demo;
mod discovery;
mod encryption;
mod network;
mod responder;
mod server;
mod shim;
mod waiting;
mod workers;

pub use admin::read_token;
pub use config::{Config, ConfigError, parse_network};
pub use daemon::{run, run_demo, run_shim, trace_here};
pub use server::{Server, StartError};
pub use shim::{Shim, ShimSettings};
