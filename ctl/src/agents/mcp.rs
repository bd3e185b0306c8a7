//! The MCP server, and whom each call is for.

use clap::Args;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use termd_proto::{Error, Paths};

use super::callers;
use super::schemas::{INSTRUCTIONS, tools};
use super::tools::Toolbox;
use crate::client::Client;
use crate::failure::Result;

#[derive(Args)]
pub struct Mcp {
    /// Let the agent change the terminals of other threads too
    #[arg(long)]
    any_thread: bool,
}

struct Server {
    paths: &'static Paths,
    toolbox: Toolbox,
    /// For calls that name no thread.
    thread: String,
}

impl Mcp {
    pub async fn run(self, client: &'static Client) -> Result<u8> {
        let thread = client.thread().unwrap_or_else(|| format!("mcp-{:08x}", fastrand::u32(..)));
        let server = Server { paths: &client.paths, toolbox: Toolbox::new(client, self.any_thread), thread };
        let failed = |cause: &dyn std::fmt::Display| {
            Error::failed(format!("the MCP session failed: {cause}")).hint("this command is for an agent to run")
        };
        let session = server.serve(rmcp::transport::stdio()).await.map_err(|error| failed(&error))?;
        session.waiting().await.map_err(|error| failed(&error))?;
        Ok(0)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("termd", termd_proto::VERSION))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !tools().iter().any(|tool| tool.name == request.name) {
            return Err(ErrorData::invalid_params(format!("there is no tool {:?}", request.name), None));
        }
        let meta = |key| request.meta.iter().chain([&context.meta]).find_map(|meta| meta.0.0.get(key)?.as_str());
        let announced = meta("claudecode/toolUseId").and_then(|call| callers::claim(self.paths, call));
        let named = meta("threadId").or(announced.as_deref());
        let thread = named.filter(|id| !id.trim().is_empty()).unwrap_or(&self.thread);
        let call = self.toolbox.call(thread, &request.name, request.arguments.unwrap_or_default());
        let result = match context.ct.run_until_cancelled(call).await {
            Some(Ok(text)) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Some(Err(failure)) => CallToolResult::error(vec![ContentBlock::text(failure.error.to_string())]),
            None => CallToolResult::error(vec![ContentBlock::text("cancelled")]),
        };
        Ok(result.into())
    }
}
