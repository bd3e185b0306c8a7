//! What `GetStatus` lists, for other clients: the things that a daemon can do and 0.1 could not.
//!
//! Each name keeps its meaning for good. termctl asks for a whole [release](crate::version) instead.

/// `TerminalService.Resolve`.
pub const RESOLVE: &str = "resolve";
/// `RunOptions`, the scope and environment of `Restart`, `WaitRequest.command`, and stops that take parents first.
pub const SERVICES: &str = "services";
/// Adopted entries, `ListStrays`, `Update`, `KillTreeRequest.dry_run`, and pids from other namespaces.
pub const ADOPTION: &str = "adoption";
/// History, asking windows what they support, `SendInputRequest.paste`, titles and foregrounds.
pub const FIDELITY: &str = "fidelity";
/// `GetActiveThread`, and the parts of a `Tab`'s label.
pub const EDITORS: &str = "editors";
/// Filters, `ReadLines`, `ResolveRequest.previous`, `RunOptions.pipe`, and times of output and events.
pub const SCRIPTS: &str = "scripts";
/// `AwaitReady`, `Caller.only_own`, `StartRequest.for_editor` and `GateRequest.only_ask`.
pub const DECISIONS: &str = "decisions";
/// `Scope.repo`, `Filter.orphaned`, `StopRequest.port`, and the tags in `Observe`.
pub const OWNERS: &str = "owners";
/// Interventions that agents confirm, threads' handles, permission answers and `keep_servers`.
pub const INTERVENTIONS: &str = "interventions";

pub const ALL: &[&str] = &[RESOLVE, SERVICES, ADOPTION, FIDELITY, EDITORS, SCRIPTS, DECISIONS, OWNERS, INTERVENTIONS];
