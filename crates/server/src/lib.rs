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
mod waiting;
mod workers;

pub use config::{Config, ConfigError};
pub use daemon::{run, run_demo};
pub use server::{Server, StartError};
