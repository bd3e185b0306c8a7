//! `termctl agents`.

use clap::{Args, Subcommand};
use serde_json::json;
use termd_agents::Profile;
use termd_client::{Client, Result, call};
use termd_proto::json::rfc3339;
use termd_proto::text::inert;
use termd_proto::v1::ListReportsRequest;
use termd_render::{age, show_as, whole_table};

use super::explain::Explain;
use super::{installed, standing};

#[derive(Args)]
pub struct Agents {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Show what a profile makes of events that were recorded with TERMD_RECORD=FILE
    Explain(Explain),
}

impl Agents {
    pub async fn run(self, client: &Client) -> Result<u8> {
        if let Some(Action::Explain(explain)) = self.action {
            return explain.run();
        } else if let Some(fault) = termd_agents::faults().first() {
            Err(fault.error())?;
        }
        let reports = call!(client, Repeat, threads.list_reports(ListReportsRequest {}))?.reports;
        let mut rows = vec![["NAME", "AGENT", "INSTALLED", "SET UP", "REPORTED", "CAN"].map(String::from).to_vec()];
        let mut agents = Vec::new();
        for profile @ Profile { name, title, .. } in termd_agents::all() {
            let (installed, integrated) = (installed::program(profile).is_some(), standing::has_hooks(profile));
            let (report, can) =
                (reports.iter().find(|it| it.agent == *name).and_then(|it| it.at.as_ref()), profile.abilities());
            let word = |fact| if fact { "yes" } else { "no" }.to_owned();
            let reported = report.map_or("never".into(), |at| format!("{} ago", age(Some(at))));
            rows.push(vec![
                name.clone(),
                inert(title).into(),
                word(installed),
                word(integrated),
                reported,
                can.join(" "),
            ]);
            agents.push(json!({
                "name": name, "title": title, "installed": installed, "integrated": integrated,
                "last_report_at": report.and_then(rfc3339), "can": can,
            }));
        }
        show_as("agents", &agents, || whole_table("", &rows))
    }
}
