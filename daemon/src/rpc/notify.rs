//! Running the `notify` program. It gets each event in the API's own JSON form, and only as data.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use termd_core::OsText;
use termd_proto::v1::WatchEventsResponse;

use super::render::Shows;
use crate::config::Occasion;
use crate::process::background;
use crate::supervisor::Supervisor;
use crate::supervisor::events::Notification;

/// How long the program may take.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Within that time it is run this often for each kind of event, so that failures cannot drown a question.
const BURST: usize = 5;

/// It never returns.
pub async fn run(supervisor: &'static Supervisor) {
    let command: Vec<OsText> = supervisor.settings().config.notify.iter().map(|word| word.as_str().into()).collect();
    let mut recent = HashMap::<Occasion, VecDeque<Instant>>::new();
    loop {
        for Notification { occasion, summary, update } in supervisor.events.notifications().await {
            let notice = serde_json::json!(occasion).as_str().map(String::from);
            let event = WatchEventsResponse { notice, summary: Some(summary), ..WatchEventsResponse::of(update) };
            let recent = recent.entry(occasion).or_default();
            recent.retain(|run| run.elapsed() < TIMEOUT);
            if recent.len() < BURST {
                recent.push_back(Instant::now());
                tokio::spawn(tell(command.clone(), event));
            }
        }
    }
}

async fn tell(command: Vec<OsText>, event: WatchEventsResponse) {
    let line = serde_json::to_string(&event).unwrap_or_default() + "\n";
    match tokio::task::spawn_blocking(move || background::start(&command, line.as_bytes())).await {
        Ok(Ok(Some(helper))) => background::await_or_kill(helper, TIMEOUT).await,
        Ok(Ok(None)) => {}
        Ok(Err(error)) => tracing::warn!("notify: {}", error.message),
        Err(_) => tracing::warn!("notify: the program could not be executed"),
    }
}
