//! The process, under Prometheus's usual names.

use std::time::{SystemTime, UNIX_EPOCH};

use prometheus::{Counter, Gauge, GaugeVec, opts};

use crate::Registry;

pub(crate) struct Process {
    pub(crate) start: Gauge,
    cpu: Counter,
    resident: Gauge,
    open_files: Gauge,
    max_files: Gauge,
}

impl Process {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let version =
            registry.add(GaugeVec::new(opts!("pqdns_build_info", "Always 1."), &["version"]));
        version.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1.0);
        let start =
            registry.add(Gauge::new("process_start_time_seconds", "When the resolver started."));
        start.set(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64());
        Self {
            start,
            cpu: registry
                .add(Counter::new("process_cpu_seconds_total", "User and system CPU time.")),
            resident: registry.add(Gauge::new("process_resident_memory_bytes", "Resident memory.")),
            open_files: registry.add(Gauge::new("process_open_fds", "Open files and sockets.")),
            max_files: registry
                .add(Gauge::new("process_max_fds", "The limit on open files and sockets.")),
        }
    }

    /// What the system does not tell stays at zero.
    pub(crate) fn update(&self) {
        #[cfg(unix)]
        {
            use rustix::process::{Resource, getrlimit};
            use rustix::time::{ClockId, clock_gettime};
            let cpu = std::time::Duration::try_from(clock_gettime(ClockId::ProcessCPUTime))
                .unwrap_or_default();
            self.cpu.inc_by((cpu.as_secs_f64() - self.cpu.get()).max(0.0));
            self.max_files.set(
                getrlimit(Resource::Nofile).current.map_or(f64::INFINITY, |limit| limit as f64),
            );
        }
        resident_bytes().into_iter().for_each(|bytes| self.resident.set(bytes));
        std::fs::read_dir("/proc/self/fd")
            .into_iter()
            .for_each(|files| self.open_files.set(files.count() as f64));
    }
}

/// The memory that this process holds, on Linux.
pub fn resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0)
}
