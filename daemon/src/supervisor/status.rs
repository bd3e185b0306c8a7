//! The daemon's own state.

use termd_proto::v1;

use super::Supervisor;

impl Supervisor {
    pub fn status(&self) -> v1::GetStatusResponse {
        let (state, settings) = (self.lock(), &self.settings);
        let has_model = |live: &&super::Live| live.handle.replay.try_lock().is_none_or(|replay| replay.has_model());
        v1::GetStatusResponse {
            pid: std::process::id(),
            version: termd_proto::VERSION.into(),
            socket: settings.paths.socket.to_string_lossy().into(),
            containment: v1::Containment::from(settings.containment).into(),
            home: settings.paths.home.to_string_lossy().into(),
            live_terminals: state.live.len() as u32,
            max_terminals: settings.config.max_terminals,
            open_files_limit: settings.open_files,
            screen_models: state.live.values().filter(has_model).count() as u32,
            port_scans: self.ports.lock().scans,
        }
    }
}
