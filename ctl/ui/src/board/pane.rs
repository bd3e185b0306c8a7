//! What the pane shows of the selection: a terminal's last output, or a chat's question or latest turn.

use termd_client::{Client, Result, call, calls};
use termd_proto::v1::{Brief, GetBriefRequest};
use termd_render::{self as render, terminals, threads};

use super::model::Model;
use super::rows::Key;

#[derive(Default)]
pub struct Pane {
    pub title: String,
    pub lines: Vec<String>,
    /// A question is read from its start, and output from its end.
    pub shows_start: bool,
}

/// What is to be fetched. While it stays the same, so does the pane.
#[derive(Clone, PartialEq)]
pub struct Wanted {
    pub key: Key,
    title: String,
    lines: u32,
    /// This changes whenever there is more to show.
    version: String,
}

impl Wanted {
    pub fn of(model: &Model, lines: u32) -> Option<Self> {
        let (title, version) = match (model.selected_terminal(), model.selected_thread()) {
            (Some(it), _) => {
                (format!("{}  {}", terminals::headline(it), terminals::command(it)), format!("{:?}", it.last_output_at))
            }
            (_, Some(it)) => (
                format!("{}  {}  {}", threads::title(it), it.handle, render::path(&it.workspace)),
                format!("{:?}", (it.status_since, &it.tool, &it.preview, &it.question, &it.failure)),
            ),
            (None, None) => return None,
        };
        Some(Self { key: model.selected.clone()?, title, lines, version })
    }

    pub async fn fetch(&self, client: &Client) -> Pane {
        let content = self.content(client).await;
        let (text, shows_start) = content.unwrap_or_else(|failure| (failure.headline(), true));
        Pane {
            title: self.title.clone(),
            lines: text.lines().map(|line| line.replace('\t', "    ")).collect(),
            shows_start,
        }
    }

    async fn content(&self, client: &Client) -> Result<(String, bool)> {
        let request = match &self.key {
            Key::Terminal(id) => return Ok((calls::logs::read(client, id, 0, Some(self.lines)).await?.text, false)),
            Key::Chat(id) => GetBriefRequest { thread_id: id.clone(), include_adopted: false },
            _ => return Ok(Default::default()),
        };
        let Brief { questions, turns, thread, .. } =
            call!(client, Repeat, threads.get_brief(request.clone()))?.brief.unwrap_or_default();
        if let Some(question) = questions.first() {
            let options = question.options.iter().map(|option| format!("\n  {option}"));
            return Ok((question.text.clone() + &options.collect::<String>(), true));
        }
        let failure = thread.and_then(|thread| thread.failure).unwrap_or_default();
        Ok((threads::turns("", &turns, true) + &failure, false))
    }
}
