//! An entry's output. termd reads it only where it goes to a regular file: reading a pipe would take it from the agent.
//!
//! The file that an agent made for the command is copied, since the agent deletes it, and so is what its server tells.
//! Any other file is the user's, and is not.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use termd_core::adoption::{InPlace, Output};
use termd_core::ids::TerminalId;
use termd_core::offset::Offset;
use termd_core::terminal::{Terminal, TerminalEvent};
use termd_core::{Identity, OsText};
use termd_output::log::in_place::UsersFile;
use termd_output::log::mirror::Mirror;

use super::Adoption;
use super::told::Told;
use crate::clock::Boxed;
use crate::process::{self, OutputFile};
use crate::supervisor::Settings;
use crate::supervisor::state::{Fetched, LogSource};

pub(super) struct OutputSource {
    adoption: &'static Adoption,
    id: TerminalId,
    files: Arc<tokio::sync::Mutex<Files>>,
}

#[derive(Default)]
struct Files {
    mirror: Option<Mirror>,
    users: Option<UsersFile>,
    /// The members whose descriptors were last read.
    examined: Vec<Identity>,
}

impl OutputSource {
    pub fn new(adoption: &'static Adoption, id: TerminalId) -> Self {
        Self { adoption, id, files: Arc::default() }
    }
}

impl LogSource for OutputSource {
    fn fetch(&self) -> Boxed<'_, Option<Fetched>> {
        Box::pin(async move {
            let (mut files, state) = (self.files.clone().lock_owned().await, self.adoption.state);
            let live = state.read().live(&self.id)?.clone();
            let (record, end) = (live.record().clone(), live.handle().now().log_end);
            let told = record.adopted().and_then(|adopted| self.adoption.told(&adopted.trace));
            let (fetched, output) =
                state.file_pool().run(move || files.fetch(state.settings(), &record, end, told.as_deref())).await;
            if live.record().adopted().is_some_and(|adopted| adopted.output != output) {
                state.update_always(|change| change.apply(&self.id, TerminalEvent::OutputFound(output)));
            }
            fetched
        })
    }

    fn may_have_news(&self, record: &Terminal) -> bool {
        self.files
            .try_lock()
            .is_ok_and(|it| it.mirror.is_some() || it.users.is_some() || it.examined != record.recorded_members())
    }
}

impl Files {
    fn fetch(
        &mut self,
        settings: &Settings,
        record: &Terminal,
        end: Offset,
        told: Option<&Told>,
    ) -> (Option<Fetched>, Output) {
        let (folder, mut output) =
            (settings.folder_of(&record.id), record.adopted().map(|it| it.output.clone()).unwrap_or_default());
        self.examined = record.recorded_members().into();
        let alive = self.examined.iter().filter(|&&member| settings.processes.current(member).is_some());
        let mut users_file = None;
        for found in alive.flat_map(|member| process::open_outputs(member.pid)) {
            if !is_agents(&found.path) {
                users_file = users_file.or(Some(found));
            } else if self.mirror.is_none() && output.in_place.is_none() {
                self.mirror.insert(Mirror::new(&folder, settings.config.log_limit)).set_source(found.file);
            }
        }
        output.has_users_file |= users_file.is_some();
        if let Some((dropped, bytes)) = told.map(Told::take_output).filter(|_| output.in_place.is_none()) {
            self.mirror.get_or_insert_with(|| Mirror::new(&folder, settings.config.log_limit)).append(dropped, &bytes);
        }
        let copied =
            self.mirror.as_mut().map(|mirror| Fetched { end: mirror.catch_up(), last_output: mirror.last_write() });
        // The first file to have any output is the log for good.
        if self.users.is_none() {
            self.users = match output.in_place.clone() {
                Some(place) => UsersFile::reopen(place, end).ok(),
                None if copied.as_ref().map_or(end, |it| it.end) == Offset::START => users_file.and_then(begin_reading),
                None => None,
            };
        }
        let Some(file) = &mut self.users else { return (copied, output) };
        let fetched = Fetched { end: file.catch_up(&folder), last_output: file.last_write() };
        (self.mirror, output.in_place) = (None, Some(file.place.clone()));
        (Some(fetched), output)
    }
}

fn is_agents(path: &OsText) -> bool {
    let path = path.lossy();
    let mut patterns = termd_agents::all().iter().filter_map(|profile| profile.processes.output_file.as_ref());
    patterns.any(|pattern| termd_agents::matches(pattern, path.trim_end_matches(" (deleted)")))
}

/// What a file that is appended to holds already may be from another day.
fn begin_reading(OutputFile { file, path, appends }: OutputFile) -> Option<UsersFile> {
    let metadata = file.metadata().ok()?;
    let origin = if appends { metadata.len() as i64 } else { 0 };
    Some(UsersFile::new(file, InPlace { path, inode: metadata.ino(), origin }, Offset::START))
}
