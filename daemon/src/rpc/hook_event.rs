//! From a hook's request to a checked event.

use termd_agents::Tag;
use termd_core::adoption::ShellCall;
use termd_core::chat::TranscriptMark;
use termd_core::ids::ThreadId;
use termd_core::limits;
use termd_proto::Result;
use termd_proto::v1::{ErrorReason, Observation, ObserveRequest};

use super::parse;
use crate::supervisor::threads::Observed;

pub fn parse(peer: i32, mut r: ObserveRequest) -> Result<Observed> {
    // A hook cannot ask its agent for less, so what is too long is cut rather than refused.
    let limit = if r.observation() == Observation::Prompted { limits::PROMPT } else { limits::NOTE };
    r.text.truncate(r.text.floor_char_boundary(limit.0));
    let command =
        r.command.take().map(|command| command[..command.floor_char_boundary(limits::ADOPTED_COMMAND)].to_owned());
    Ok(Observed {
        observation: r.observation(),
        profile: parse::text("agent", limits::ID, r.agent)?,
        thread: ThreadId::parse(r.thread_id)?,
        parent: parse::thread(r.parent_id)?,
        text: r.text,
        turn_key: parse::text("turn key", limits::ID, r.turn_key)?,
        // An agent that the daemon cannot see holds nothing, and its events still count.
        holder: parse::holder(peer, r.holder)
            .or_else(|it| if it.reason == ErrorReason::NotFound { Ok(None) } else { Err(it) })?,
        title: parse::text("title", limits::LINE, r.title)?,
        patches: r.patches,
        call: parse::text("call id", limits::ID, r.call_id)?
            .zip(command.clone())
            .map(|(id, command)| ShellCall { id, command }),
        route: parse::text("route", limits::ID, r.route)?,
        transcript: parse::text("transcript", limits::LINE, r.transcript)?
            .map(|path| TranscriptMark { path, length: r.transcript_length }),
        command,
        is_successor: r.succeeds_last_session,
        ends_session: r.ends_session,
        tag: r.tag.and_then(Tag::of_limit),
        previous_tag: r.previous_tag.and_then(Tag::of_limit),
        given_title: parse::text("title", limits::LINE, r.given_title)?,
        is_wake_up: r.is_wake_up,
        has_failed: r.has_failed,
        is_question: r.is_question,
        options: parse::list("option", r.options)?,
        tool: parse::text("tool", limits::LINE, r.tool)?,
        powers: r.powers.unwrap_or_default(),
        control_socket: parse::text("control socket", limits::LINE, r.control_socket)?,
        server_has_dialogs: false,
    })
}
