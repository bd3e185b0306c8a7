//! The MCP server, and whom each call is for.

mod arguments;
mod call;
mod cursors;
mod reading;
mod starting;
mod talking;
mod tools;

use std::sync::Arc;

use clap::Args;
use rmcp::handler::server::tool::{ToolCallContext, ToolRouter};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt, tool_handler};
use termd_client::{Client, Result};
use termd_proto::Error;
use termd_proto::v1::FindChatRequest;

use crate::callers;
use call::{Call, Session};

const INSTRUCTIONS: &str = "Use these tools for commands that keep running or need input: dev servers, watchers, REPLs. \
    The user can see, attach to, pause and stop them. Run short commands with your ordinary shell tool.";

#[derive(Args)]
pub struct Mcp {
    /// Let the agent change the terminals of other threads too
    #[arg(long)]
    any_thread: bool,
}

struct Server {
    session: Arc<Session>,
    router: ToolRouter<Self>,
    /// The thread of calls that name none.
    thread: String,
}

impl Mcp {
    pub async fn run(self, client: &'static Client) -> Result<u8> {
        let thread = client.thread().unwrap_or_else(|| format!("mcp-{:08x}", fastrand::u32(..)));
        let session = Session { client, any_thread: self.any_thread, lease: <_>::default(), cursors: <_>::default() };
        let server = Server { session: Arc::new(session), router: Server::tool_router(), thread };
        let failed = |cause: &dyn std::fmt::Display| {
            Error::failed(format!("the MCP session failed: {cause}")).hint("this command is for an agent to run")
        };
        let session = server.serve(rmcp::transport::stdio()).await.map_err(|error| failed(&error))?;
        session.waiting().await.map_err(|error| failed(&error))?;
        Ok(0)
    }
}

impl Server {
    /// A failure is left for the call itself to report.
    async fn find_chat(&self, tool: &str) -> Option<String> {
        let request = FindChatRequest { tool: tool.into() };
        termd_client::call!(self.session.client, Repeat, threads.find_chat(request.clone())).ok()?.thread_id
    }
}

#[tool_handler(router = self.router)]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("termd", termd_proto::VERSION))
            .with_instructions(INSTRUCTIONS)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let meta = |key| request.meta.iter().chain([&context.meta]).find_map(|meta| meta.0.0.get(key)?.as_str());
        let servers = || termd_agents::all().iter().filter_map(|profile| profile.mcp.as_ref());
        let announced = servers()
            .find_map(|server| meta(server.call_meta.as_deref()?))
            .and_then(|call| callers::claim(&self.session.client.paths, call));
        let named = servers().find_map(|server| meta(server.thread_meta.as_deref()?)).or(announced.as_deref());
        let thread = match named.filter(|id| !id.trim().is_empty()) {
            Some(thread) => thread.into(),
            None => self.find_chat(&request.name).await.unwrap_or_else(|| self.thread.clone()),
        };
        let call = Call::new(self.session.clone(), &thread);
        context.extensions.insert(call);
        let cancellation = context.ct.clone();
        let reply =
            cancellation.run_until_cancelled(self.router.call(ToolCallContext::new(self, request, context))).await;
        reply.unwrap_or_else(|| Ok(CallToolResult::error(vec![ContentBlock::text("cancelled")]).into()))
    }
}
