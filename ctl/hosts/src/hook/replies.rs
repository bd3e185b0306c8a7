//! Speaking to the agent in its own way. Each function returns the code to exit with.

use serde_json::{Map, Value};
use termd_agents::{EventRule, Meaning, Profile, Reply};
use termd_proto::text::inert;
use termd_render::{remark, say};

pub struct Replier<'a> {
    pub profile: &'a Profile,
    pub rule: &'a EventRule,
}

impl Replier<'_> {
    pub fn go_on(&self, held_by: Option<String>, message: Option<String>) -> u8 {
        let note =
            self.profile.replies.note.as_ref().zip(held_by.map(|pause| format!("termd held this call: {pause}")));
        self.send(note.into_iter().chain(self.profile.replies.tell_model.as_ref().zip(message)))
    }

    pub fn interrupt(&self) -> u8 {
        let text = "termd: a human has interrupted this turn. Do no more work, and end the turn now.";
        self.send(self.end_of_turn().or(self.denial()).map(|reply| (reply, text.into())))
    }

    /// A hook that the agent would soon give up on must not let the work go on, where it can prevent that.
    pub fn held_too_long(&self, reason: &str, may_end_turn: bool) -> u8 {
        let advice = match self.profile.waits_briefly() {
            true => "Make the same call again: it runs once the thread is resumed",
            false => "Do no more work until it is resumed",
        };
        let text = format!("termd: {}. {advice}.", inert(reason));
        self.send(self.denial().or(self.end_of_turn().filter(|_| may_end_turn)).map(|reply| (reply, text)))
    }

    pub fn answer(&self, answer: &str) -> u8 {
        let reply =
            if answer == "allow" { &self.profile.replies.allow_prompt } else { &self.profile.replies.deny_prompt };
        self.send(reply.as_ref().map(|reply| (reply, "termd: a human has denied this call.".into())))
    }

    fn denial(&self) -> Option<&Reply> {
        (self.rule.means == Meaning::ToolStarting).then_some(&self.profile.replies.deny)
    }

    fn end_of_turn(&self) -> Option<&Reply> {
        self.profile
            .replies
            .end_of_turn(self.rule)
            .filter(|_| self.rule.ends_turn || self.rule.means == Meaning::Listening)
    }

    /// Several replies make one object.
    fn send<'a>(&self, replies: impl IntoIterator<Item = (&'a Reply, String)>) -> u8 {
        let (mut object, mut exit) = (Map::new(), 0);
        for (reply, text) in replies {
            match &reply.json {
                Some(template) => object.extend(template.reply(&self.rule.name, &text)),
                None => remark!("{text}"),
            }
            exit = exit.max(reply.exit);
        }
        if !object.is_empty() {
            say!("{}", Value::from(object));
        }
        exit
    }
}
