//! The tools, as a model sees them.

use rmcp::handler::server::common::Extension;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{tool, tool_router};

use super::call::Call;
use super::{Server, arguments};

/// The text of a reply, or of an error.
type Reply = Result<String, String>;

fn reply(result: termd_client::Result<String>) -> Reply {
    result.map_err(|failure| failure.error.to_string())
}

#[tool_router(vis = "pub(super)")]
impl Server {
    #[tool(
        annotations(read_only_hint = false),
        description = "Start a long-running or interactive shell command in a terminal of its own, and return its id and \
            first output. Do not put it in the background with & or nohup. For a server, give ready_text or ready_port \
            to return once it is up. It is stopped when this session ends, unless keep is true."
    )]
    async fn start_terminal(
        &self,
        Extension(call): Extension<Call>,
        Parameters(given): Parameters<arguments::Start>,
    ) -> Reply {
        reply(call.start(given).await)
    }

    #[tool(
        annotations(read_only_hint = true),
        description = "List the live terminals of all workspaces and threads, with state, ports and last line. \
            Look here before starting a server that may already run."
    )]
    async fn list_terminals(
        &self,
        Extension(call): Extension<Call>,
        Parameters(given): Parameters<arguments::List>,
    ) -> Reply {
        reply(call.list(given).await)
    }

    #[tool(
        annotations(read_only_hint = true),
        description = "Read a terminal's output as plain text: the last lines, or all that followed a cursor. \
            The reply ends with the next cursor."
    )]
    async fn read_terminal(
        &self,
        Extension(call): Extension<Call>,
        Parameters(given): Parameters<arguments::Read>,
    ) -> Reply {
        reply(call.read(given).await)
    }

    #[tool(
        annotations(read_only_hint = false),
        description = "Type into one of your terminals, and return the output that follows at once."
    )]
    async fn send_input(
        &self,
        Extension(call): Extension<Call>,
        Parameters(given): Parameters<arguments::SendInput>,
    ) -> Reply {
        reply(call.send(given).await)
    }

    #[tool(
        annotations(read_only_hint = true),
        description = "Wait until a terminal's command exits or, if given, until text appears, a port opens or it falls \
            quiet. Returns its state and latest output. Use this instead of sleeping and reading again."
    )]
    async fn wait_terminal(
        &self,
        Extension(call): Extension<Call>,
        Parameters(given): Parameters<arguments::Wait>,
    ) -> Reply {
        reply(call.wait(given).await)
    }

    #[tool(
        annotations(read_only_hint = false),
        description = "Stop one of your terminals and start it again as it was started, then wait until it is ready. \
            It gets a new id."
    )]
    async fn restart_terminal(
        &self,
        Extension(call): Extension<Call>,
        Parameters(given): Parameters<arguments::Restart>,
    ) -> Reply {
        reply(call.restart(given).await)
    }

    #[tool(
        annotations(read_only_hint = false),
        description = "Stop one of your terminals with every process that it started, and confirm that they are gone."
    )]
    async fn stop_terminal(
        &self,
        Extension(call): Extension<Call>,
        Parameters(given): Parameters<arguments::Stop>,
    ) -> Reply {
        reply(call.stop(given).await)
    }

    #[tool(
        annotations(read_only_hint = false),
        description = "Ask the user a question, and wait for the answer. Your subagents, and your terminals except \
            those that listen on a port, are frozen meanwhile, and go on unharmed. Use it when nothing should move until a human decides."
    )]
    async fn ask_human(
        &self,
        Extension(call): Extension<Call>,
        Parameters(given): Parameters<arguments::Ask>,
    ) -> Reply {
        reply(call.ask(given).await)
    }
}
