//! Prints the findings of `pqdns ctl doctor`.

use std::error::Error;
use std::io::Write;

use pqdns_api::{Finding, Level};

use crate::printable;

/// The width of a finding's level and check, under which its advice is indented.
const MARGIN: usize = 23;

/// The text to print. If there is a problem, it is printed here, and the error counts them.
pub(crate) fn report(findings: &[Finding]) -> Result<String, Box<dyn Error>> {
    let text = printable(&describe(findings));
    let problems = findings.iter().filter(|finding| finding.level == Level::Problem).count();
    if problems == 0 {
        return Ok(text + "No problem found.\n");
    }
    let _ = std::io::stdout().write_all(text.as_bytes());
    Err(format!("found {problems} problem{}", if problems == 1 { "" } else { "s" }).into())
}

fn describe(findings: &[Finding]) -> String {
    let mut lines = Vec::new();
    for Finding { level, check, text, advice, .. } in findings {
        let level = match level {
            Level::Ok => "ok",
            Level::Problem => "PROBLEM",
            _ => "note",
        };
        lines.push(format!("{:MARGIN$}{text}", format!("{level:8} {check}")));
        lines.extend(advice.iter().map(|advice| format!("{:MARGIN$}{advice}", "")));
    }
    lines.join("\n") + "\n\n"
}
