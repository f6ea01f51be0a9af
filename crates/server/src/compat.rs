//! Released functions that have moved.

use ipnet::IpNet;

/// As `pqdns_config::values::parse_network`, with the error as text.
pub fn parse_network(text: &str) -> Result<IpNet, String> {
    pqdns_config::values::parse_network(text).map_err(|error| error.to_string())
}
