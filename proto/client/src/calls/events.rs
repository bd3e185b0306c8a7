//! Following the daemon's events.

use termd_proto::Error;
use termd_proto::v1::{self, EventKind, WatchEventsRequest, WatchEventsResponse as Event};

use crate::{Client, Result, Retry, stream};

/// Passes on every event, across daemon restarts. It returns only to fail.
pub async fn follow_events(
    client: &Client,
    scope: Option<v1::Scope>,
    from_sequence: Option<u64>,
    mut each: impl FnMut(Event),
) -> Result<u8> {
    let request = WatchEventsRequest { caller: client.who(), scope, from_sequence, include_adopted: true };
    stream!(client, Retry::AwaitDaemon, daemon.watch_events(request), |request, event: Event| {
        // Half a snapshot is nothing to go on from; 0 asks for a resync.
        let is_partial = event.more || event.kind() == EventKind::Resync;
        request.from_sequence = Some(if is_partial { 0 } else { event.sequence });
        each(event);
    })?;
    Err(Error::failed("the daemon ended the stream of events").hint("run this again").into())
}
