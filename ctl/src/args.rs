//! Arguments that several commands take.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use clap::Args;
use clap_complete::{ArgValueCandidates, CompletionCandidate};
use termd_client::calls::{self, fields};
use termd_client::{Client, Result};
use termd_proto::text::fit;
use termd_proto::{Error, limits, v1};
use termd_render as render;

pub use termd_proto::units::{
    parse_bytes as bytes, parse_duration as duration, parse_restart_policy as restart_policy,
};

#[derive(Args)]
pub struct Target {
    /// An id, the start of an id, or a name
    #[arg(add = ArgValueCandidates::new(live_terminals))]
    pub terminal: String,
}

#[derive(Args)]
#[group(skip)]
pub struct Scope {
    /// Ids, starts of ids, or names
    #[arg(value_name = "TERMINAL", group = "scope", add = ArgValueCandidates::new(live_terminals))]
    pub terminals: Vec<String>,
    /// A thread and its descendants
    #[arg(long, group = "scope", value_name = "T")]
    thread: Option<String>,
    /// With --thread: leave its descendants out
    #[arg(long, requires = "thread", conflicts_with_all = ["terminals", "workspace", "repo", "all"])]
    no_descendants: bool,
    /// A workspace
    #[arg(long, group = "scope", value_name = "DIR")]
    workspace: Option<OsString>,
    /// A git checkout with all its worktrees
    #[arg(long, group = "scope", value_name = "DIR")]
    repo: Option<OsString>,
    /// Everything
    #[arg(long, group = "scope")]
    all: bool,
}

impl Scope {
    /// `None` if no scope was given.
    pub fn message(&self) -> Option<v1::Scope> {
        let (workspace, workspace_bytes) = fields::folder(&self.workspace);
        let (repo, repo_bytes) = fields::folder(&self.repo);
        let (terminals, thread_id) = (self.terminals.clone(), self.thread.clone());
        let scope = v1::Scope {
            terminals,
            thread_id,
            no_descendants: self.no_descendants,
            workspace,
            all: self.all,
            workspace_bytes,
            repo,
            repo_bytes,
        };
        Some(scope).filter(|scope| *scope != v1::Scope::default())
    }

    /// The arguments that would give this scope again, or everything.
    pub fn words(&self) -> Vec<String> {
        let folder = |flag: &str, folder: &OsString| vec![flag.into(), folder.to_string_lossy().into()];
        match self {
            Self { thread: Some(id), no_descendants: true, .. } => {
                vec!["--thread".into(), id.clone(), "--no-descendants".into()]
            }
            Self { thread: Some(id), .. } => vec!["--thread".into(), id.clone()],
            Self { workspace: Some(workspace), .. } => folder("--workspace", workspace),
            Self { repo: Some(repo), .. } => folder("--repo", repo),
            _ if self.terminals.is_empty() => vec!["--all".into()],
            _ => self.terminals.clone(),
        }
    }

    pub fn required(&self, verb: &str) -> Result<v1::Scope> {
        let hint = "name terminals, or give --thread T, --workspace DIR or --all";
        Ok(self
            .message()
            .ok_or_else(|| Error::invalid(format!("say what to {verb}; nothing was changed")).hint(hint))?)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Filters, which narrow a scope")]
pub struct Filter {
    /// Only terminals with this label
    #[arg(long, value_name = "K=V", value_parser = pair)]
    label: Vec<(String, String)>,
    /// Only those that have printed nothing for this much unpaused time
    #[arg(long, value_name = "D", value_parser = duration)]
    idle: Option<Duration>,
    /// Only those that started at least this long ago
    #[arg(long, value_name = "D", value_parser = duration)]
    older_than: Option<Duration>,
    /// Only leftovers, whose agent, tab or folder has gone
    #[arg(long)]
    orphaned: bool,
}

impl Filter {
    /// The arguments that would give this filter again, but for `--orphaned`.
    pub fn words(&self) -> Vec<String> {
        let labels = self.label.iter().map(|(key, value)| format!("--label={key}={value}"));
        let times = [("idle", self.idle), ("older-than", self.older_than)].into_iter();
        labels.chain(times.filter_map(|(flag, time)| Some(format!("--{flag}={}s", time?.as_secs_f64())))).collect()
    }

    /// `None` if there is none.
    pub fn message(&self) -> Result<Option<v1::Filter>> {
        let (idle, older_than) = (fields::duration(self.idle), fields::duration(self.older_than));
        let filter =
            v1::Filter { labels: self.label.iter().cloned().collect(), idle, older_than, orphaned: self.orphaned };
        if let Some((key, _)) = self.label.iter().find(|(key, value)| filter.labels.get(key) != Some(value)) {
            let error = Error::invalid(format!("no terminal has two values of the label {}", fit(key, 40)));
            return Err(error.hint("every --label must match, so run the command once for each value").into());
        }
        Ok(Some(filter).filter(|filter| *filter != v1::Filter::default()))
    }
}

#[derive(Args)]
pub struct OwnThread {
    /// The thread [default: the caller's]
    #[arg(long, value_name = "T")]
    thread: Option<String>,
}

impl OwnThread {
    pub fn id(&self, client: &Client) -> Result<String> {
        Ok(self.thread.clone().or(client.thread()).ok_or_else(|| {
            Error::invalid("say which thread").hint("give --thread T; `termctl thread ls` lists them")
        })?)
    }
}

pub fn size(text: &str) -> Result<v1::Size, String> {
    let parse = |(cols, rows): (&str, &str)| {
        Some(v1::Size { cols: cols.trim().parse().ok()?, rows: rows.trim().parse().ok()? })
    };
    text.split_once(['x', 'X', '×']).and_then(parse).ok_or("a size reads COLSxROWS, such as 120x30".into())
}

/// Accepts `:3000` too, which is how `ls` shows a port.
pub fn port(text: &str) -> Result<u32, &'static str> {
    text.trim_start_matches(':').parse().map_err(|_| "a port is a number")
}

pub fn pair(text: &str) -> Result<(String, String), String> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE".into())
}

/// The name and the value of an `--env`.
pub fn variable(entry: &OsString) -> Result<(OsString, OsString)> {
    let bytes = entry.as_encoded_bytes();
    let at = bytes.iter().position(|&byte| byte == b'=').filter(|&at| at > 0);
    let at = at.ok_or_else(|| Error::invalid("--env has no name or no \"=\"").hint("write it as NAME=VALUE"))?;
    Ok((OsString::from_vec(bytes[..at].into()), OsString::from_vec(bytes[at + 1..].into())))
}

/// The text itself, or standard input for `-`. It reads no more than the daemon needs to refuse it.
pub fn text_or_stdin(text: String) -> Result<String> {
    if text != "-" {
        return Ok(text);
    }
    let mut bytes = Vec::new();
    std::io::stdin().take(2 * limits::PROMPT.0 as u64).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The ids and names of live terminals. Pressing Tab starts no daemon.
fn live_terminals() -> Vec<CompletionCandidate> {
    let list = async {
        let client = Client::new(|_| {}).ok()?.of_any_version();
        client.running().await.ok()??;
        calls::list(&client, v1::ListRequest::default()).await.ok()
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok();
    let listing =
        runtime.and_then(|it| it.block_on(async { tokio::time::timeout(Duration::from_secs(1), list).await.ok()? }));
    let listing = listing.unwrap_or_default();
    let candidates = listing.terminals.iter().flat_map(|terminal| {
        let is_word = |name: &String| name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
        let name = terminal
            .name
            .clone()
            .filter(|name| is_word(name) && Some(&terminal.workspace) == listing.current_workspace.as_ref());
        let help = fit(&render::terminals::command(terminal), 60);
        [terminal.id.clone()]
            .into_iter()
            .chain(name)
            .map(move |word| CompletionCandidate::new(word).help(Some(help.clone().into())))
    });
    candidates.collect()
}
